import assert from "node:assert/strict";
import { test } from "node:test";
import { assertUsable, DESKTOP, open, PHONE, screenshot } from "./browser.js";
import { eventually, startAlone, startExample } from "./routers.js";

const router = (name) => `.router[data-key="${name}"]`;
const BACKLOG = '.figure[data-key="Backlog"] b';

test("the backlog grows while a link is cut, and drains when it is restored", async (t) => {
  const { hub, site, cable } = await startExample(t);
  const received = [];
  const office = (await hub.client("office")).on("message", (_, payload) => received.push(Number(payload)));
  await office.subscribeAsync("sensors/#", { qos: 1 });
  await eventually(async () => assert((await site.get("routes")).find((it) => it.destination === "hub").interest));
  const sensor = await site.client("sensor");
  const publish = (from, length) =>
    Promise.all(Array.from({ length }, (_, n) => sensor.publishAsync("sensors/tank", `${from + n}`, { qos: 1 })));

  const [atSite, atHub] = [await open(t, site.link()), await open(t, hub.link(), { colorScheme: "dark" })];
  for (const page of [atSite, atHub]) {
    await page.see(".verdict", "Everything is up");
    await page.see(".figure", "2 / 2");
    await eventually(async () => assert.equal(await page.locator(".link-label", { hasText: "Up" }).count(), 2));
  }

  cable.cut();
  await atSite.see(router("hub"), "Away for");
  await atHub.see(router("site"), "Away for");
  await atHub.see(router("relay"), "Connected");
  await atHub.see(".verdict", "site has been away");
  await atHub.see(".link-label", /Down.*0 waiting at relay/);
  await atHub.see("tr", /^site.*unknown/);
  for (const [from, total] of [
    [0, 40],
    [40, 100],
  ]) {
    await publish(from, total - from);
    await atSite.see(BACKLOG, new RegExp(`^${total}$`));
    await atSite.see(`${router("hub")} .backlog`, new RegExp(`^${total} waiting$`));
    await atSite.see(".legend", `Messages ${total}`);
  }
  await atSite.see(".verdict", "with 100 messages waiting");
  assert.deepEqual(received, []);
  for (const [name, page] of Object.entries({ "cut-site": atSite, "cut-hub": atHub })) {
    await assertUsable(page);
    await screenshot(page, name);
  }
  await atSite.setViewportSize(PHONE);
  await atSite.see(".link-label.beside", "Down");
  await assertUsable(atSite);
  await screenshot(atSite, "cut-phone");
  await atSite.setViewportSize(DESKTOP);

  cable.restore();
  await atSite.see(BACKLOG, /^0$/);
  for (const page of [atSite, atHub]) {
    await page.see(".verdict", /Everything is up.*Nothing has been dropped/);
    assert.deepEqual(page.faults, []);
  }
  await eventually(() => assert.deepEqual(received, [...Array(100).keys()]));
});

test("a connector is disabled and enabled, and a router that is away is forgotten", async (t) => {
  const { site } = await startExample(t);
  const page = await open(t, site.link());
  await page.go("Network");
  await page.see(router("hub"), "Connected");
  await page.push("Disable");
  await page.push("Disable", page.getByRole("dialog"));
  await page.see("td", "Disabled");
  await page.see(router("hub"), "Away");
  await assertUsable(page);
  await screenshot(page, "network");

  await page.locator(router("hub")).click();
  await page.see("dialog", /Last path\s*relay → hub/);
  await screenshot(page, "router");
  await page.push("Forget", page.getByRole("dialog"));
  await page.push("Forget", page.locator("dialog", { hasText: "cannot be undone" }));
  await page.locator(router("hub")).waitFor({ state: "detached" });
  assert.equal(await page.getByRole("dialog").count(), 0);
  await page.push("Enable");
  await page.see(router("hub"), "Connected");
  assert.deepEqual(page.faults, []);
});

/** A hub with three relays, which share 196 sites. Every 25th site is away. */
function largeNetwork() {
  const routers = [{ name: "hub", state: "local", path: [] }];
  for (const name of ["east", "north", "west"]) routers.push({ name, state: "live", path: [name] });
  for (let n = 1; n <= 196; n++) {
    const [name, isAway] = [`site-${n}`, n % 25 === 7];
    const absence = isAway && { state: "away", last_contact_ms: n * 60_000, backlog_messages: n * 131 };
    routers.push({ name, state: "live", path: [routers[1 + Math.floor(n / 66)].name, name], ...absence });
  }
  const end = (router) => ({ router, messages_per_second: 3, bytes_per_second: 300, backlog_messages: 0 });
  const links = routers.slice(1).map(({ name, state, path }) => {
    return { near: end(path.at(-2) ?? "hub"), far: end(name), state: state === "away" ? "down" : "up" };
  });
  return { routers: routers.map((it) => ({ last_contact_ms: null, backlog_messages: 0, ...it })), links };
}

test("200 routers each have a place of their own on the map, on a desk and on a phone", async (t) => {
  const page = await open(t, (await startAlone(t)).link());
  await page.route("**/api/v1/map?", (route) => route.fulfill({ json: largeNetwork() }));
  await page.see(".figure", "191 / 199");
  await page.see(router("site-7"), "Away 7 min");
  for (const [name, size] of Object.entries({ "large-phone": PHONE, large: DESKTOP })) {
    await page.setViewportSize(size);
    await eventually(async () => {
      const boxes = await page
        .locator(".router")
        .evaluateAll((all) => all.map((it) => it.getBoundingClientRect().toJSON()));
      assert.equal(boxes.length, 200);
      const overlap = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
      assert(boxes.every((a) => a.right <= size.width && !boxes.some((b) => overlap(a, b))));
      assert(boxes.some((a) => a.right > size.width * 0.6));
    });
    await screenshot(page, name);
  }
  await page.getByLabel("Find a router").fill("site-196");
  await eventually(async () => assert.equal(await page.locator(".router:not(.faded)").count(), 1));
  assert.deepEqual(page.faults, []);
});
