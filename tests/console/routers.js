// Runs brokers on free loopback ports, each for the length of one test.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import mqtt from "mqtt";

export const ROOT = resolve(import.meta.dirname, "../..");
export const OUTPUT = join(ROOT, "target/console");
/** How long any wait lasts. It detects hangs, and says nothing about speed. */
export const PATIENCE_MS = 90_000;

const PROGRAM = process.env.SPINETAIL_E2E_BINARY ?? join(ROOT, "target/debug/spinetail");

mkdirSync(OUTPUT, { recursive: true });

/** Waits until `check` no longer throws. */
export async function eventually(check) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await setTimeout(50);
    }
  }
}

export async function startRouter(t, xml) {
  const directory = mkdtempSync(join(tmpdir(), "spinetail-"));
  const [config, data] = ["routerconfig.xml", "data"].map((name) => join(directory, name));
  writeFileSync(config, xml);
  const child = spawn(PROGRAM, ["run", "--config", config, "--data-dir", data], {
    stdio: ["ignore", "ignore", "pipe"],
  });
  const [ended, clients] = [once(child, "close"), []];
  const kill = async () => {
    for (const client of clients) client.end(true);
    child.kill("SIGKILL");
    await ended;
  };
  t.after(() => kill().then(() => rmSync(directory, { recursive: true })));

  let log = "";
  await new Promise((started, failed) => {
    createInterface(child.stderr).on("line", (line) => {
      log += `${line}\n`;
      if (line.includes("listening on")) started();
    });
    ended.then(() => failed(new Error(`the broker has ended:\n${log}`)), failed);
  });
  const port = (words) => Number(new RegExp(`${words} 127.0.0.1:(\\d+)`).exec(log)?.[1]);
  const link = (...options) => String(execFileSync(PROGRAM, ["console", "--data-dir", data, ...options])).trim();
  const [url, token] = link().split("#token=");
  const request = (path, options) =>
    fetch(new URL(path, url), {
      ...options,
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    });
  return {
    url,
    link,
    kill,
    request,
    linkPort: port("listening for links on"),
    mqttPort: port("listening on"),
    get: async (path) => (await request(`api/v1/${path}`)).json(),
    async client(clientId, options) {
      const settings = { clientId, protocolVersion: 5, reconnectPeriod: 0, connectTimeout: PATIENCE_MS, ...options };
      const client = await mqtt.connectAsync(`mqtt://127.0.0.1:${port("listening on")}`, settings);
      clients.push(client);
      // The tests disconnect clients and kill brokers on purpose.
      return client.on("error", () => {});
    },
    /** Leaves a persistent session behind. */
    async absentSubscriber(clientId, filter) {
      const client = await this.client(clientId, { clean: false, properties: { sessionExpiryInterval: 86_400 } });
      await client.subscribeAsync(filter, { qos: 1 });
      await client.endAsync();
    },
  };
}

/** A router with no links. */
export function startAlone(t, swiftlets = "") {
  const listeners = '<listeners><listener name="mqtt" bindaddress="127.0.0.1" port="0"/></listeners>';
  const own = `<swiftlet name="sys$mqtt">${listeners}</swiftlet><swiftlet name="sys$mgmt" port="0"/>`;
  return startRouter(t, `<router name="alone">${own}${swiftlets}</router>`);
}

/** Carries connections to `port`, until it is cut. */
export async function startCable(t, port) {
  const sockets = new Set();
  let isCut = false;
  const server = createServer((near) => {
    if (isCut) return near.on("error", () => {}).destroy();
    const far = connect(port, "127.0.0.1");
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from.setNoDelay());
      from.on("error", () => {}).on("close", () => sockets.delete(from) && to.destroy());
      from.pipe(to);
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const cut = () => {
    isCut = true;
    for (const socket of sockets) socket.destroy();
  };
  t.after(() => server.close() && cut());
  const restore = () => {
    isCut = false;
  };
  return { port: server.address().port, cut, restore };
}

/** One file of the three-router example. Only its ports are changed. */
export function example(name, uplinkPort) {
  const xml = readFileSync(join(ROOT, `examples/network/${name}.xml`), "utf8");
  return xml.replaceAll(/port="\d+"/g, 'port="0"').replace(/(<connector [^>]*port=)"0"/, `$1"${uplinkPort}"`);
}

export async function startExample(t) {
  const hub = await startRouter(t, example("hub"));
  const relay = await startRouter(t, example("relay", hub.linkPort));
  const cable = await startCable(t, relay.linkPort);
  const site = await startRouter(t, example("site", cable.port));
  return { hub, relay, site, cable };
}
