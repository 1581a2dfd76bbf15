// The small parts that every view is made of.

import { h } from "../dom.js";
import { visible, words } from "../format.js";

/** @import { Content } from "../dom.js" */
/** @typedef {"good" | "warn" | "bad" | "off"} Tone */

/** @type {Record<string, Tone>} */
const TONES = {
  up: "good",
  live: "good",
  local: "good",
  connected: "good",
  allowed: "good",
  paused: "warn",
  quiescing: "warn",
  expected: "warn",
  withheld: "warn",
  down: "bad",
  away: "bad",
  denied: "bad",
};

/** @param {string} state */
export function tone(state) {
  return TONES[state] ?? "off";
}

/**
 * A state, told by a word and a shape as well as by its colour.
 * @param {string} state
 * @param {string} text
 */
export function badge(state, text = words(state)) {
  return h("span", { class: `badge ${tone(state)}` }, text);
}

/**
 * Text that a client or another router has chosen. Its direction cannot spill into the text around it.
 * @param {string | null | undefined} text
 */
export function name(text) {
  return typeof text === "string" ? h("bdi", { class: "name" }, visible(text)) : "–";
}

/** @param {string[]} routers */
export function path(routers) {
  return routers.length === 0 ? ["–"] : routers.flatMap((router, index) => [index > 0 && " → ", name(router)]);
}

/**
 * @param {string} view
 * @param {Record<string, string>} parameters
 */
export function address(view, parameters = {}) {
  const query = String(new URLSearchParams(parameters));
  return `#/${view}${query && "?"}${query}`;
}

/**
 * @param {string} queue
 * @param {Content} text
 */
export function queueLink(queue, text = name(queue)) {
  return h("a", { href: address("queue", { name: queue }) }, text);
}

/**
 * @param {string} title
 * @param {Content[]} content
 */
export function card(title, ...content) {
  return h("section", { class: "card" }, h("header", {}, h("h2", {}, title)), ...content);
}

/** @param {Content[]} content */
export function empty(...content) {
  return h("p", { class: "empty" }, ...content);
}

export function needsAdmin() {
  const command = h("code", {}, "spinetail console");
  return h("div", { class: "card" }, empty("The read-only token shows no messages. For an admin link, run ", command));
}

/** Terms and their values. Those with no value are left out. @param {[string, Content][]} pairs */
export function facts(pairs) {
  const stated = pairs.filter(([, value]) => value);
  return h("dl", { class: "facts" }, ...stated.map(([term, value]) => [h("dt", {}, term), h("dd", {}, value)]));
}

/**
 * One large figure.
 * @param {{ label: string, value: string, detail?: Content, tone?: Tone | false, href?: string }} tile
 */
export function figure({ label, value, detail, tone, href }) {
  const lines = [h("span", {}, label), h("b", {}, value), h("small", {}, detail)];
  return h(href ? "a" : "div", { class: `card figure ${tone || ""}`, href, "data-key": label }, lines);
}

/**
 * Links between sibling views.
 * @param {string} current
 * @param {string[]} views
 */
export function tabs(current, views) {
  /** @type {(view: string) => Node} */
  const link = (view) => h("a", { href: address(view), "aria-current": view === current && "page" }, words(view));
  return h("nav", { class: "tabs", "aria-label": "Lists" }, views.map(link));
}

/**
 * @param {string} label
 * @param {(text: string) => unknown} onSearch
 * @param {string} value
 */
export function searchBox(label, onSearch, value = "") {
  const box = h("input", { type: "search", placeholder: label, "aria-label": label, spellcheck: "false", value });
  let timer = 0;
  box.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => onSearch(box.value), 200);
  });
  return box;
}
