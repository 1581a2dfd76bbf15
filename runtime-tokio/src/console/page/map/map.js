// The live map of the network: every router, and each link's state, rate and backlog.

import * as actions from "../actions.js";
import { h, patch, svg } from "../dom.js";
import { absence, ago, brief, bytes, duration, plural, rate, visible } from "../format.js";
import { dialog } from "../widgets/dialog.js";
import { badge, empty, facts, name, path, queueLink, searchBox, tone } from "../widgets/parts.js";
import { layout, shortcut, tree } from "./layout.js";

/** @import { MapLink, MapLinkEnd, MapRouter, NetworkMap } from "spinetail-api" */
/** @import { Box, Edge } from "./layout.js" */

/** With fewer routers than this, a search would only be clutter. */
const SEARCHABLE = 8;

/** @type {(a: string, b: string) => string} */
const pair = (a, b) => JSON.stringify([a, b].sort());

/**
 * Both ways together, as far as they are known.
 * @param {MapLink | undefined} link
 * @param {"messages_per_second" | "backlog_messages"} figure
 */
function both(link, figure) {
  const known = [link?.near[figure], link?.far[figure]].filter((value) => typeof value === "number");
  return known.length === 0 ? null : known.reduce((sum, value) => sum + value);
}

/** @param {MapRouter} router */
export function presence({ state, last_contact_ms }) {
  const away = `Away${absence(last_contact_ms)}`;
  return { local: "This router", live: "Connected", away, expected: "Never reached" }[state];
}

export class NetworkPicture {
  /** @type {NetworkMap} */
  #map = { routers: [], links: [] };
  #search = "";
  #searchBox = searchBox("Find a router", (text) => this.#find(text));
  #canvas = h("div", { class: "map" });
  element = h(
    "section",
    { class: "card" },
    h("header", {}, h("h2", {}, "Network map"), this.#searchBox),
    h("div", { class: "map-frame" }, this.#canvas),
  );

  constructor() {
    this.#searchBox.hidden = true;
    // Drawing changes the height, which must not happen while sizes are being observed.
    new ResizeObserver(() => requestAnimationFrame(() => this.#draw())).observe(this.element);
  }

  /** @param {NetworkMap} map */
  show(map) {
    this.#map = map;
    this.#searchBox.hidden = map.routers.length < SEARCHABLE && !this.#search;
    this.#draw();
  }

  /** @param {string} text */
  #find(text) {
    this.#search = text.toLowerCase();
    this.#draw();
    if (text) this.#canvas.querySelector(".router:not(.faded)")?.scrollIntoView({ block: "nearest" });
  }

  #draw() {
    const { routers, links } = this.#map;
    const [local] = routers;
    if (!local) return;
    const { boxes, edges, buses, width, height } = layout(tree(local.name, routers), this.#canvas.clientWidth);
    const unused = new Map(links.map((link) => [pair(link.near.router, link.far.router), link]));
    const uplinks = new Map(edges.map(({ from, to }) => [to, unused.get(pair(from, to))]));
    for (const { from, to } of edges) unused.delete(pair(from, to));

    const shortcuts = [...unused.values()].map((link) => {
      const [from, to] = [boxes.get(link.near.router), boxes.get(link.far.router)];
      return from && to && line(shortcut(from, to), link, "spare");
    });
    const lines = svg(
      "svg",
      { width, height, "aria-hidden": "true" },
      shortcuts,
      buses.map((d) => svg("path", { d, class: "bus" })),
      edges.map((edge) => line(edge.path, uplinks.get(edge.to))),
    );
    const labels = edges.map((edge) => linkLabel(edge, uplinks.get(edge.to)));
    const byName = new Map(routers.map((router) => [router.name, router]));
    // The keyboard goes through them as they are read.
    const placed = [...boxes].sort(([, a], [, b]) => a.y - b.y || a.x - b.x);
    const nodes = placed.map(([key, box]) => {
      const router = byName.get(key);
      return router && this.#node(router, box, uplinks.get(key));
    });
    const picture = h("div", { class: "picture", style: `width:${width}px;height:${height}px` }, lines, labels, nodes);
    patch(this.#canvas, picture, routers.length === 1 && empty("This router has no links to others."));
  }

  /**
   * @param {MapRouter} router
   * @param {Box} box
   * @param {MapLink | undefined} uplink
   */
  #node(router, { x, y, width, height, isTile }, uplink) {
    const isFaded = !router.name.toLowerCase().includes(this.#search);
    // A tile has no room for a label on its link, so it shows the link's figures itself.
    const backlog = Math.max(router.backlog_messages, (isTile && both(uplink, "backlog_messages")) || 0);
    const isQuiet = isTile && router.state === "live" && uplink?.state === "up";
    const words = isTile ? presence(router).replace(" for", "") : presence(router);
    const state = isQuiet ? rate(both(uplink, "messages_per_second")) : words;
    const attributes = {
      class: `router ${isTile ? "tile" : ""} ${router.state} ${tone(router.state)} ${isFaded ? "faded" : ""}`,
      style: `left:${x}px;top:${y}px;width:${width}px;height:${height}px`,
      title: visible(router.name),
      "data-key": router.name,
      onclick: () => this.#details(router),
    };
    const waiting =
      backlog > 0 && h("span", { class: "backlog" }, brief(backlog), h("span", { class: "unseen" }, " waiting"));
    return h("button", attributes, name(router.name), waiting, badge(router.state, state));
  }

  /** @param {MapRouter} router */
  #details(router) {
    const { name: own, state, backlog_messages, backlog_bytes } = router;
    const queue = `rt$${own}@${this.#map.routers[0]?.name}`;
    const backlog = `${plural(backlog_messages, "message")}, ${bytes(backlog_bytes)}`;
    const links = this.#map.links.filter(({ near, far }) => near.router === own || far.router === own);
    const body = [
      facts([
        ["State", badge(state, presence(router))],
        ["Last contact", state === "away" && ago(router.last_contact_ms)],
        [state === "away" ? "Last path" : "Path", router.path.length > 0 && path(router.path)],
        ["Waiting here for it", state !== "local" && (backlog_messages > 0 ? queueLink(queue, backlog) : "nothing")],
      ]),
      ...links.map(linkDetails),
      state === "away" && h("p", {}, actions.forget(own)),
    ];
    return dialog(name(own), body);
  }
}

/**
 * @param {string} d
 * @param {MapLink | undefined} link
 * @param {string} kind
 */
function line(d, link, kind = "") {
  const isBusy = link?.state === "up" && both(link, "messages_per_second");
  return svg("path", { d, class: `link ${tone(link?.state ?? "unknown")} ${kind} ${isBusy ? "busy" : ""}` });
}

/**
 * @param {Edge} edge
 * @param {MapLink | undefined} link
 */
function linkLabel({ label, from, to }, link) {
  if (!label) return null;
  const state = link?.state ?? "unknown";
  const backlog = both(link, "backlog_messages");
  const attributes = {
    class: `link-label ${label.isBeside ? "beside" : ""}`,
    style: `left:${label.x}px;top:${label.y}px`,
    "data-key": pair(from, to),
  };
  const flow = state === "up" ? badge(state, `Up · ${rate(both(link, "messages_per_second"))}`) : badge(state);
  // With one end out of reach, a bare 0 would say that nothing waits on either side.
  const [only, other] = [link?.near, link?.far].filter((end) => typeof end?.backlog_messages === "number");
  const place = state !== "up" && only && !other && [" at ", name(only.router)];
  const waiting = h(
    "span",
    { class: backlog && state !== "up" ? "waiting" : "" },
    backlog !== null && `${brief(backlog)} waiting`,
    place,
  );
  return h("div", attributes, flow, waiting);
}

/** @param {MapLink} link */
function linkDetails({ near, far, state, round_trip_ms }) {
  /** @type {(from: MapLinkEnd, to: MapLinkEnd) => Node} */
  const direction = (from, to) => {
    const flow = `${rate(from.messages_per_second)}, ${bytes(from.bytes_per_second)}/s, `;
    const waiting = from.backlog_messages === null ? "no report" : `${brief(from.backlog_messages)} waiting`;
    const figures = from.messages_per_second === null ? waiting : flow + waiting;
    return h("div", {}, h("span", {}, path([from.router, to.router])), h("span", {}, figures));
  };
  const trip = round_trip_ms !== null && h("span", {}, `round trip ${duration(round_trip_ms)}`);
  const head = h("div", {}, badge(state, `Link ${state}`), trip);
  return h("div", { class: "link-details" }, head, direction(near, far), direction(far, near));
}
