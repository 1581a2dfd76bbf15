// The topic tree with its latest values, and the list of retained ones. Only the levels that are open are fetched.

import { get, login, reason } from "../api.js";
import { h, patch } from "../dom.js";
import { ago } from "../format.js";
import { notify } from "../widgets/dialog.js";
import { MESSAGE_COLUMNS, preview } from "../widgets/message.js";
import { address, card, empty, name, needsAdmin, tabs } from "../widgets/parts.js";
import { firstRows, Table } from "../widgets/table.js";

/** @import { TopicLevel } from "spinetail-api" */
/** @import { View } from "../main.js" */

/** The page of one open level, and where each page up to it begins. */
/** @typedef {{ items: TopicLevel[], next: string | null, trail: string[] }} Level */

const TABS = ["topics", "retained"];
const ROWS = 100;

class Tree {
  /** By their parent topic, which is `null` for the first level. @type {Map<string | null, Level>} */
  #open = new Map([[null, { items: [], next: null, trail: [] }]]);
  element = h("div", { class: "tree" });

  async refresh() {
    await this.#load(null);
    const root = this.#open.get(null);
    const hint = "No topic yet. Retained values show here, and other messages as they are published.";
    patch(this.element, root && root.items.length + root.trail.length > 0 ? this.#list(root) : empty(hint));
  }

  /** @param {string | null} parent */
  async #load(parent) {
    const level = this.#open.get(parent);
    if (!level) return;
    const after = level.trail.at(-1);
    const listing = { search: "", descending: false, after, limit: ROWS };
    const { items, next } = await firstRows((listing) => get("topics", { ...listing, parent }), listing);
    if (after !== level.trail.at(-1)) return;
    Object.assign(level, { items, next });
    for (const { topic } of items) await this.#load(topic);
  }

  /** @param {() => unknown} change */
  #after(change) {
    return () => {
      change();
      this.refresh().catch((error) => notify(reason(error), "bad"));
    };
  }

  /**
   * @param {Level} level
   * @returns {Node}
   */
  #list({ items, next, trail }) {
    /** @type {(text: string, change: () => unknown) => Node} */
    const step = (text, change) =>
      h("li", { "data-key": `/${text}` }, h("button", { onclick: this.#after(change) }, text));
    return h(
      "ul",
      {},
      trail.length > 0 && step("Previous topics", () => trail.pop()),
      items.map((item) => this.#item(item)),
      next !== null && step("More topics", () => trail.at(-1) === next || trail.push(next)),
    );
  }

  /** @param {TopicLevel} item */
  #item({ name: own, topic, has_children, retained, value }) {
    const below = has_children ? this.#open.get(topic) : undefined;
    const label = own === "" ? h("i", {}, "(empty level)") : name(own);
    const onclick = this.#after(
      () => this.#open.delete(topic) || this.#open.set(topic, { items: [], next: null, trail: [] }),
    );
    const head = has_children
      ? h("button", { class: "plain level", "aria-expanded": String(below !== undefined), onclick }, label)
      : h("span", { class: "level" }, label);
    const latest = value && [
      preview(value),
      h("small", {}, retained && h("span", { class: "tag" }, "retained"), ago(value.age_ms)),
      h("a", { href: address("explain", { topic }), class: "minor" }, "Explain"),
    ];
    return h("li", { "data-key": own }, h("div", { class: "branch" }, head, latest), below && this.#list(below));
  }
}

/**
 * @param {string} tab
 * @param {Node} content
 * @param {View["refresh"]} refresh
 * @returns {View}
 */
function withPayloads(tab, content, refresh) {
  if (!login.admin) return { title: "Topics", content: needsAdmin() };
  return { title: "Topics", content: [tabs(tab, TABS), content], refresh };
}

export function topics() {
  const tree = new Tree();
  return withPayloads("topics", card("Latest values", tree.element), () => tree.refresh());
}

export function retained() {
  const table = new Table({
    title: "Retained values",
    load: (listing) => get("retained", listing),
    key: (message) => message.topic,
    nothing: "No value is retained.",
    columns: MESSAGE_COLUMNS,
  });
  return withPayloads("retained", table.element, (_, isUrgent) => table.refresh(isUrgent));
}
