// Opens the console in the headless Chromium on PATH.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after } from "node:test";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { eventually, OUTPUT, PATIENCE_MS } from "./routers.js";

export const DESKTOP = { width: 1280, height: 860 };
export const PHONE = { width: 375, height: 760 };

const executablePath = process.env.PATH.split(delimiter)
  .map((directory) => join(directory, "chromium"))
  .find(existsSync);
assert(executablePath, "there is no chromium on PATH; install it");

const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
after(() => browser.close());

/**
 * Its `faults` are the exceptions, alerts, breaches of the security policy and requests to other origins so far.
 * `see` waits for an element with some text, `push` clicks a button, and `go` follows a link of the navigation.
 */
export async function open(t, link, options) {
  const context = await browser.newContext({ viewport: DESKTOP, ...options });
  t.after(() => context.close());
  context.setDefaultTimeout(PATIENCE_MS);
  const page = await context.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(dialog.message()));
  page.on("console", (line) => /Content Security Policy|Trusted/i.test(line.text()) && faults.push(line.text()));
  page.on("request", (request) => {
    const url = new URL(request.url());
    if (url.origin !== new URL(link).origin || url.search.includes("token")) faults.push(request.url());
  });
  await page.goto(link);
  const see = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
  const push = (name, scope = page) => scope.getByRole("button", { name, exact: true }).click();
  const go = (name) => page.getByRole("navigation").getByRole("link", { name, exact: true }).first().click();
  return Object.assign(page, { faults, see, push, go });
}

export function screenshot(page, name) {
  return page.screenshot({ path: join(OUTPUT, `${name}.png`), fullPage: true });
}

/** What WCAG AA rules a machine can check, and that nothing makes the page scroll sideways. */
export async function assertUsable(page) {
  await page.mouse.move(0, 0);
  await page.evaluate(axe.source);
  // The page goes on changing while it is checked, and a fault that is real stays.
  await eventually(async () => {
    const problems = await page.evaluate(async () => {
      const { violations } = await window.axe.run({ runOnly: ["wcag2a", "wcag2aa"], preload: false });
      return violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`));
    });
    assert.deepEqual(problems, []);
    assert(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "the page is too wide");
  });
}
