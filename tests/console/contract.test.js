// What others read of the broker, checked by their own tools: the OpenAPI description and the metrics.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import Ajv from "ajv/dist/2020.js";
import openapiTS, { astToString } from "openapi-typescript";
import { eventually, example, OUTPUT, ROOT, startAlone, startCable, startRouter } from "./routers.js";

function run(program, args, input) {
  const { status, stdout, stderr, error } = spawnSync(program, args, { cwd: import.meta.dirname, input });
  assert.equal(status, 0, `${program}: ${error ?? ""}${stdout}${stderr}`);
}

/** A router with a row in every list. Its bridge and its forwarder are cut off. */
async function startBusy(t) {
  const hub = await startRouter(t, example("hub"));
  const service = await startCable(t, hub.mqttPort);
  service.cut();
  const exits = `
    <swiftlet name="sys$bridge"><connections>
      <connection name="cloud" hostname="127.0.0.1" port="${service.port}">
        <topics><topic name="tank" direction="out" qos="1"/></topics>
      </connection>
    </connections></swiftlet>
    <swiftlet name="sys$forwarding"><routes>
      <route name="erp" template="rest" url="http://127.0.0.1:${service.port}/" topic-filter="tank" converter="none"/>
    </routes></swiftlet>`;
  const broker = await startRouter(
    t,
    example("relay", hub.linkPort).replace("</router>", () => `${exits}</router>`),
  );
  await broker.absentSubscriber("archive", "#");
  const properties = { userProperties: { unit: "l" }, correlationData: Buffer.from([255]), messageExpiryInterval: 600 };
  await (await broker.client("sensor")).publishAsync("tank", "full", { qos: 1, retain: true, properties });
  await eventually(async () => assert((await broker.get("routes")).some((route) => route.live)));
  return broker;
}

test("the page's types agree with the description of the API", async (t) => {
  const description = await (await startAlone(t)).get("openapi.json");
  const types = await openapiTS(description, { rootTypes: true, rootTypesNoSchemaPrefix: true });
  writeFileSync(join(OUTPUT, "api.d.ts"), astToString(types));
  run("node_modules/.bin/tsc", []);
});

test("every path answers as it is described", async (t) => {
  const broker = await startBusy(t);
  const { paths, components } = await broker.get("openapi.json");
  const ajv = new Ajv({ strict: false, validateFormats: false });
  const examples = { queue: "archive$mqtt", topic: "tank", limit: "10" };
  const command = { "set-connector": { name: "uplink", enabled: true } };
  const assertFits = (schema, value) => assert(ajv.validate({ ...schema, components }, value), ajv.errorsText());
  for (const [path, methods] of Object.entries(paths)) {
    for (const [method, { parameters = [], requestBody, responses }] of Object.entries(methods)) {
      const given = parameters.filter(({ name }) => name in examples).map(({ name }) => [name, examples[name]]);
      if (requestBody) assertFits(requestBody.content["application/json"].schema, command);
      const body = requestBody && JSON.stringify(command);
      const response = await broker.request(`${path}?${new URLSearchParams(given)}`, { method, body });
      const [mediaType, text] = [response.headers.get("content-type").split(";")[0], await response.text()];
      assert.equal(response.status, 200, `${path}: ${text}`);
      const answer = mediaType === "text/plain" ? text : JSON.parse(text);
      assert.notEqual((answer.items ?? answer).length, 0, `${path} has nothing to check`);
      assertFits(responses[200].content[mediaType].schema, answer);
    }
  }
});

test("promtool accepts the metrics, the scrape configuration and the alert rules", async (t) => {
  const metrics = await (await (await startBusy(t)).request("metrics")).text();
  for (const series of ['bridge_enabled{bridge="cloud"} 1', 'forwarder_backlog_messages{forwarder="erp"} 1']) {
    assert(metrics.includes(`\nspinetail_${series}\n`), metrics);
  }
  run("promtool", ["check", "metrics"], metrics);
  const examples = join(ROOT, "examples/monitoring");
  run("promtool", ["check", "config", "--syntax-only", join(examples, "prometheus.yml")]);
  run("promtool", ["check", "rules", join(examples, "alerts.yml")]);
  run("promtool", ["test", "rules", join(examples, "alerts.test.yml")]);
});
