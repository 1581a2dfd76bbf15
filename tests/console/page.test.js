import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { assertUsable, open, PHONE, screenshot } from "./browser.js";
import { eventually, startAlone } from "./routers.js";

/** A broker whose session `archive` has some messages waiting. */
async function withBacklog(t, messages) {
  const broker = await startAlone(t);
  await broker.absentSubscriber("archive", "plant/#");
  const sensor = await broker.client("sensor");
  for (let n = 0; n < messages; n++) await sensor.publishAsync("plant/tank/level", `{"litres":${n}}`, { qos: 1 });
  return { broker, sensor };
}

test("a login link is taken out of the address and lasts for the tab, and a wrong token gets nowhere", async (t) => {
  const broker = await startAlone(t);
  const page = await open(t, `${broker.url}#token=wrong`);
  await page.see(".login", "does not know that token");
  await assertUsable(page);
  await screenshot(page, "login");
  await page.getByLabel("paste").fill(broker.link());
  await page.keyboard.press("Enter");
  await page.see(".verdict", "Everything is up");
  await page.push("Sign out");
  await page.reload();
  await page.see(".login", "spinetail console");

  await page.goto(broker.link());
  await page.see(".verdict", "Everything is up");
  assert.equal(page.url(), broker.url);
  await page.reload();
  await page.see(".verdict", "Everything is up");
  assert.deepEqual(await page.context().cookies(), []);
  await broker.kill();
  await page.see(".banner", "out of date");
  assert.deepEqual(page.faults, []);
});

test("ids, topics, properties and payloads that look like markup stay text", async (t) => {
  const markup = '<img src=x onerror=alert(1)>"><script>alert(2)&amp;';
  const [id, shown] = [`${markup}\u202e`, `${markup}\\u{202e}`];
  const broker = await startAlone(t);
  await broker.absentSubscriber(id, `${markup}/#`);
  const properties = { contentType: markup, userProperties: { [markup]: markup } };
  await (await broker.client(markup)).publishAsync(`${markup}/${markup}`, markup, { qos: 1, retain: true, properties });
  const page = await open(t, broker.link());
  const assertText = async (selector, text) => {
    await page.see(selector, text);
    assert.equal(await page.locator("main img, main script, dialog img, dialog script").count(), 0);
  };

  await page.go("Clients");
  await assertText("td", markup);
  for (const tab of ["Sessions", "Subscriptions"]) {
    await page.go(tab);
    await assertText("td", shown);
  }
  await page.go("Queues");
  await page.getByRole("link", { name: `${shown}$mqtt` }).click();
  await assertText("h1", shown);
  await page.locator(".payload").click();
  await assertText("dialog dd", `${markup}: ${markup}`);
  assert.equal(await page.locator("dialog pre").textContent(), markup);
  await page.keyboard.press("Escape");
  await page.go("Topics");
  await page.locator("button.level", { hasText: markup }).click();
  await assertText(".tree .payload", markup);
  await page.locator(".tree").getByRole("link", { name: "Explain" }).click();
  await assertText("td", shown);
  assert.equal(await page.getByLabel("Topic").inputValue(), `${markup}/${markup}`);
  assert.deepEqual(page.faults, []);
});

test("a queue is browsed, exported, replayed, and purged only after a yes", async (t) => {
  const { broker } = await withBacklog(t, 30);
  await broker.absentSubscriber("spare", "other");
  const depth = async (queue) => (await broker.get(`queue?queue=${queue}$mqtt`)).messages;
  const page = await open(t, broker.link());
  await page.go("Queues");
  await page.getByRole("link", { name: "archive$mqtt" }).click();
  await page.see(".payload", '{"litres":24}');
  await page.push("Next");
  await page.see(".payload", '{"litres":29}');
  await assertUsable(page);
  await screenshot(page, "queue");

  const [download] = await Promise.all([page.waitForEvent("download"), page.push("Export")]);
  const lines = readFileSync(await download.path(), "utf8")
    .trim()
    .split("\n");
  const litres = lines.map((line) => JSON.parse(JSON.parse(line).payload.text).litres);
  assert.deepEqual(litres, [...Array(30).keys()]);

  await page.push("Replay");
  await page.getByRole("dialog").getByRole("textbox").fill("spare$mqtt");
  await page.push("Replay", page.getByRole("dialog"));
  await eventually(async () => assert.equal(await depth("spare"), 30));

  await page.getByRole("button", { name: "Purge" }).press("Enter");
  await page.see("dialog", "30 messages at present");
  await screenshot(page, "purge");
  // The focus is on Cancel.
  await page.keyboard.press("Enter");
  await page.locator("dialog").waitFor({ state: "detached" });
  assert.equal(await depth("archive"), 30);
  await page.push("Purge");
  await page.push("Purge", page.getByRole("dialog"));
  await page.see('.figure[data-key="Messages"] b', /^0$/);
  assert.deepEqual([await depth("archive"), await depth("spare")], [0, 30]);
  assert.deepEqual(page.faults, []);
});

test("sessions are paged and searched by keyboard, keep the focus as they refresh, and can be ended", async (t) => {
  const { broker, sensor } = await withBacklog(t, 0);
  await Promise.all(Array.from({ length: 60 }, (_, n) => broker.absentSubscriber(`pump-${100 + n}`, "orders")));
  const page = await open(t, broker.link());
  await page.go("Clients");
  await page.push("Disconnect", page.locator("tr", { hasText: "sensor" }));
  await page.push("Disconnect", page.getByRole("dialog"));
  await eventually(() => assert(!sensor.connected));

  await page.go("Sessions");
  await page.see("footer", "1–50 of 61");
  await page.getByRole("button", { name: "Next" }).press("Enter");
  await page.see("footer", "51–61 of 61");
  await screenshot(page, "sessions");
  await page.getByLabel("Search sessions").pressSequentially("P-142");
  await eventually(async () => assert.equal(await page.locator("tbody tr").count(), 1));
  await page.getByRole("button", { name: "Delete" }).focus();
  await (await broker.client("p")).publishAsync("orders", "12345", { qos: 1 });
  await page.see('td a[href*="queue"]', /^1$/);
  await page.keyboard.press("Enter");
  await page.push("Delete", page.locator("dialog", { hasText: "pump-142" }));
  await page.see(".empty", "Nothing matches");
  assert.deepEqual(page.faults, []);
});

test("the topic tree follows values that are retained and values that are not", async (t) => {
  const { broker, sensor } = await withBacklog(t, 0);
  await sensor.publishAsync("plant/mode", "auto", { qos: 1, retain: true });
  const page = await open(t, broker.link());
  await page.go("Topics");
  await page.push("plant");
  await page.see(".branch", /mode.*auto.*retained/);
  for (const value of ["7.1", "7.2"]) {
    await eventually(async () => {
      await sensor.publishAsync("plant/ph", value, { qos: 1 });
      assert.equal(await page.locator(".branch", { hasText: `ph${value}` }).count(), 1);
    });
  }
  await assertUsable(page);
  await screenshot(page, "topics");
  assert.deepEqual(page.faults, []);
});

test("the read-only token gets the figures, and no button or payload", async (t) => {
  const { broker } = await withBacklog(t, 3);
  const page = await open(t, broker.link("--read-only"));
  await page.go("Queues");
  await page.getByRole("link", { name: "archive$mqtt" }).click();
  await page.see('.figure[data-key="Messages"] b', /^3$/);
  await page.see(".empty", "read-only token");
  assert.equal(await page.locator("main button").count(), 0);
  assert.deepEqual(page.faults, []);
});

test("every view fits a phone in the dark, and the theme can be chosen", async (t) => {
  const { broker } = await withBacklog(t, 3);
  const page = await open(t, broker.link(), { viewport: PHONE, colorScheme: "dark" });
  const brightness = () => page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)));
  await page.see(".verdict", "Everything is up");
  for (const [view, text] of Object.entries({
    network: "no links to others",
    queues: "archive$mqtt",
    "queue?name=archive$mqtt": "litres",
    connections: "Disconnect",
    sessions: "Delete",
    subscriptions: "plant/#",
    retained: "Retained values",
    "explain?topic=plant/a&user=nobody": "Explain",
  })) {
    await page.goto(`${broker.url}#/${view}`);
    await page.see("main", text);
    await assertUsable(page);
    await screenshot(page, `phone-${view.split("?")[0]}`);
  }
  assert((await brightness()) < 50);
  await page.push("Theme: auto");
  await page.reload();
  await page.see("button", "Theme: light");
  assert((await brightness()) > 200);
  assert.deepEqual(page.faults, []);
});
