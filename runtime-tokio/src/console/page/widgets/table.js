// A table that holds one page of rows. Searching, sorting and paging are done by whoever supplies them.

import { reason } from "../api.js";
import { h, patch } from "../dom.js";
import { count } from "../format.js";
import { empty, searchBox } from "./parts.js";

/** @import { Sort } from "spinetail-api" */
/** @import { Content } from "../dom.js" */

/** @typedef {{ search: string, sort?: Sort, descending: boolean, after?: string, limit: number }} Listing */
/** @template R @typedef {{ items: R[], total?: number | null, next: string | null }} Page */
/**
 * A `minor` column is left out on a narrow screen.
 * @template R
 * @typedef {{ title: string, cell: (row: R) => Content, sort?: Sort, kind?: string, minor?: boolean }} Column
 */
/**
 * @template R
 * @typedef {object} Options
 * @property {string} title
 * @property {Column<NoInfer<R>>[]} columns
 * @property {(row: NoInfer<R>) => string} key
 * @property {(listing: Listing) => Promise<Page<R>>} load
 * @property {string} nothing What to say when there are no rows.
 * @property {Sort} [sort]
 * @property {string | false} [search] The text to start with, or false for no search.
 * @property {number} [limit]
 * @property {boolean} [optional] The table is hidden while it has no rows.
 */

/** A list that is slow to make is asked for less often: the broker spends at most this part of its time on it. */
const SHARE_OF_TIME = 1 / 20;
const QUICK_MS = 40;

/**
 * A search ends a page that has taken long, even an empty one. This goes on until there is something to show.
 * @template R
 * @param {(listing: Listing) => Promise<Page<R>>} load
 * @param {Listing} listing
 */
export async function firstRows(load, listing) {
  const page = await load(listing);
  while (page.next !== null && page.items.length === 0) {
    Object.assign(page, await load({ ...listing, after: page.next }));
  }
  return page;
}

/**
 * Pages of a list that is short enough to be fetched whole.
 * @template R
 * @param {() => R[] | Promise<R[]>} all
 * @param {(row: R) => string} text What the search looks at.
 * @returns {(listing: Listing) => Promise<Page<R>>}
 */
export function wholeList(all, text) {
  return async ({ search, after, limit }) => {
    const rows = (await all()).filter((row) => text(row).toLowerCase().includes(search.toLowerCase()));
    const end = Number(after ?? 0) + limit;
    return { items: rows.slice(end - limit, end), total: rows.length, next: end < rows.length ? String(end) : null };
  };
}

/** @template R */
export class Table {
  /** Where each page up to the present one begins, the first left out. @type {{ after: string, row: number }[]} */
  #trail = [];
  #options;
  #listing;
  #body = h("div");
  #latest = 0;
  #restUntil = 0;

  /** @param {Options<R>} options */
  constructor(options) {
    const { title, sort, search = "", limit = 50, optional } = options;
    this.#options = options;
    this.#listing = { search: search || "", sort, descending: sort !== undefined && sort !== "name", limit };
    /** @type {(search: string) => void} */
    const onSearch = (search) => this.#restart({ search });
    const box = search !== false && searchBox(`Search ${title.toLowerCase()}`, onSearch, search);
    const header = h("header", {}, h("h2", {}, title), box);
    this.element = h("section", { class: "card table", hidden: optional }, header, this.#body);
  }

  /** @param {boolean} isUrgent */
  async refresh(isUrgent = false) {
    if (isUrgent || performance.now() >= this.#restUntil) await this.#load();
  }

  async #load() {
    const [turn, start] = [++this.#latest, performance.now()];
    const page = await firstRows(this.#options.load, { ...this.#listing, after: this.#trail.at(-1)?.after });
    // The user has asked for something else meanwhile.
    if (turn !== this.#latest) return;
    const taken = performance.now() - start;
    this.#restUntil = taken > QUICK_MS ? start + Math.min(10_000, taken / SHARE_OF_TIME) : 0;
    if (page.items.length > 0) this.element.hidden = false;
    patch(this.#body, this.#rows(page), this.#pager(page));
  }

  #reload() {
    this.#load().catch((error) => patch(this.#body, empty(reason(error))));
  }

  /** @param {Partial<Listing>} change */
  #restart(change) {
    Object.assign(this.#listing, change);
    this.#trail = [];
    this.#reload();
  }

  /** @param {Column<R>} column */
  #heading(column) {
    const { title, sort } = column;
    const isSorted = sort !== undefined && sort === this.#listing.sort;
    const onclick = () => this.#restart({ sort, descending: isSorted ? !this.#listing.descending : sort !== "name" });
    const order = isSorted && (this.#listing.descending ? "descending" : "ascending");
    const text = column.kind === "actions" ? h("span", { class: "unseen" }, title) : title;
    const content = sort ? h("button", { class: "plain", onclick }, text) : text;
    return h("th", { scope: "col", class: classes(column), "aria-sort": order }, content);
  }

  /** @param {Page<R>} page */
  #rows({ items }) {
    const { title, columns, key, nothing } = this.#options;
    if (items.length === 0) {
      return empty(this.#trail.length > 0 ? "There are no more." : this.#listing.search ? "Nothing matches." : nothing);
    }
    /** @type {(row: R) => Node} */
    const line = (row) => {
      const cells = columns.map((column) => h("td", { class: classes(column) }, column.cell(row)));
      return h("tr", { "data-key": key(row) }, cells);
    };
    const headings = columns.map((column) => this.#heading(column));
    const head = h("thead", {}, h("tr", {}, headings));
    const table = h("table", {}, head, h("tbody", {}, items.map(line)));
    return h("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": title }, table);
  }

  /** @param {Page<R>} page */
  #pager({ items, total, next }) {
    if (next === null && this.#trail.length === 0) return null;
    const first = this.#trail.at(-1)?.row ?? 0;
    /** @type {(text: string, trail: { after: string, row: number }[] | false) => Node} */
    const step = (text, trail) => {
      const onclick = () => {
        if (trail) this.#trail = trail;
        this.#reload();
      };
      // A disabled button would drop the keyboard's focus.
      return h("button", { "aria-disabled": !trail && "true", onclick }, text);
    };
    const range = items.length > 0 ? `${count(first + 1)}–${count(first + items.length)}` : "";
    return h(
      "footer",
      {},
      h("span", {}, range, typeof total === "number" && range && ` of ${count(total)}`),
      step("Previous", this.#trail.length > 0 && this.#trail.slice(0, -1)),
      step("Next", next !== null && [...this.#trail, { after: next, row: first + items.length }]),
    );
  }
}

/** @param {{ kind?: string, minor?: boolean }} column */
function classes({ kind = "", minor }) {
  return minor ? `${kind} minor` : kind;
}
