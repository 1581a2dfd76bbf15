// The first view: is every site connected, how far behind is it, and was anything dropped?

import { get } from "../api.js";
import { h, patch } from "../dom.js";
import { absence, brief, bytes, count, duration, plural, rate, words } from "../format.js";
import { growth, level } from "../history.js";
import { NetworkPicture, presence } from "../map/map.js";
import { chart } from "../widgets/chart.js";
import { address, badge, card, empty, figure, name, path, queueLink } from "../widgets/parts.js";
import { Table, wholeList } from "../widgets/table.js";

/** @import { Bridge, Forwarder, Link, MapRouter, Status } from "spinetail-api" */
/** @import { Content, Leaf } from "../dom.js" */
/** @import { View } from "../main.js" */

/** @typedef {MapRouter & { oldest_ms?: number | null, outbound?: number | null }} Site */

const MOST_PROBLEMS = 5;
/** A router that is connected, but further behind than this, is worth a look. */
const BEHIND_MS = 60_000;

/** @type {(status: Status) => number} */
const dropped = (status) => Object.values(status.dropped).reduce((sum, count) => sum + count, 0);
/** @type {(status: Status) => number} */
const backlog = (status) => status.queued_messages - status.dead_letters;

/**
 * What is wrong now, the gravest first.
 * @param {Status} status
 * @param {Site[]} sites
 * @param {[Link[], Bridge[], Forwarder[]]} ways
 * @returns {Leaf[][]}
 */
function problems({ store, dead_letters }, sites, [links, bridges, forwarders]) {
  /** @type {(kind: string, which: string | null, way: { state: string, last_error: string | null }) => Leaf[][]} */
  const down = (kind, which, { state, last_error }) =>
    which !== null && state === "down"
      ? [[`The ${kind} `, name(which), " is down", last_error && ": ", last_error && name(last_error)]]
      : [];
  /** @type {(site: Site) => Leaf[]} */
  const outage = ({ name: own, state, last_contact_ms, backlog_messages }) => [
    h("b", {}, name(own)),
    state === "away" ? ` has been away${absence(last_contact_ms)}` : " has never been reached",
    backlog_messages > 0 && `, with ${plural(backlog_messages, "message")} waiting`,
  ];
  /** @type {(site: Site) => Leaf[]} */
  const delay = ({ name: own, oldest_ms, backlog_messages }) => [
    h("b", {}, name(own)),
    ` is connected, but ${duration(oldest_ms)} behind, with ${plural(backlog_messages, "message")} waiting`,
  ];
  const queues = h("a", { href: address("queues") }, plural(dead_letters, "dead letter"));
  return [
    ...(store.state === "full" ? [["The store is full, and refuses new messages"]] : []),
    ...(store.state === "failing" ? [["The disk is failing: ", name(store.last_error)]] : []),
    ...forwarders.flatMap((forwarder) => down("forwarder", forwarder.name, forwarder)),
    ...bridges.flatMap((bridge) => down("bridge", bridge.name, bridge)),
    ...sites.filter((site) => site.state !== "live").map(outage),
    ...sites.filter((site) => site.state === "live" && (site.oldest_ms ?? 0) > BEHIND_MS).map(delay),
    ...links.flatMap((link) => down("connector", link.connector, link)),
    ...(dead_letters > 0 ? [[queues, " to replay or purge"]] : []),
  ];
}

/**
 * @param {Status} status
 * @param {Leaf[][]} problems
 */
function verdict(status, problems) {
  const losses = dropped(status) === 0 ? "Nothing has been dropped" : `${plural(dropped(status), "message")} dropped`;
  const lines = problems.slice(0, MOST_PROBLEMS).map((problem) => h("li", {}, problem));
  const more = problems.length - MOST_PROBLEMS;
  const title = problems.length === 0 ? "Everything is up" : `${plural(problems.length, "thing")} to look at`;
  return h(
    "section",
    { class: `verdict ${problems.length > 0 ? "bad" : dropped(status) > 0 ? "warn" : "good"}` },
    h("h2", {}, title),
    h("p", {}, `${losses} since the start, ${duration(status.uptime_ms)} ago.`),
    problems.length > 0 && h("ul", {}, lines, more > 0 && h("li", {}, `and ${count(more)} more`)),
  );
}

/**
 * @param {Status} status
 * @param {Site[]} sites
 */
function figures(status, sites) {
  const { store } = status;
  const live = sites.filter((site) => site.state === "live").length;
  return [
    figure({
      label: "Routers up",
      value: sites.length === 0 ? "–" : `${count(live)} / ${count(sites.length)}`,
      detail: `${plural(status.links_up, "link")} up`,
      tone: live < sites.length && "bad",
      href: address("network"),
    }),
    figure({
      label: "Backlog",
      value: count(backlog(status)),
      detail: bytes(status.queued_bytes),
      href: address("queues"),
    }),
    figure({
      label: "Dropped",
      value: count(dropped(status)),
      detail: `${count(status.refused)} refused`,
      tone: dropped(status) > 0 && "warn",
    }),
    figure({
      label: "Dead letters",
      value: count(status.dead_letters),
      detail: "kept for replay",
      tone: status.dead_letters > 0 && "warn",
      href: address("queues"),
    }),
    figure({
      label: "Clients",
      value: count(status.connections),
      detail: plural(status.sessions, "session"),
      href: address("connections"),
    }),
    figure({
      label: "Store",
      value: bytes(store.disk_bytes),
      detail: `${Math.round((100 * store.disk_bytes) / Math.max(1, store.limit_bytes))}% full, sync ${duration(store.sync_ms)}`,
      tone: store.state !== "ok" && "bad",
    }),
  ];
}

function charts() {
  /** @type {(side: "clients" | "links") => ReturnType<typeof growth>[]} */
  const flow = (side) => [
    growth("In", (status) => status[side].received.total),
    growth("Out", (status) => status[side].sent.total),
  ];
  return [
    chart("Backlog", [level("Messages", backlog)], brief),
    chart("With clients", flow("clients"), rate),
    chart("With routers", flow("links"), rate),
  ];
}

/** @param {Status} status */
function drops(status) {
  const reasons = Object.entries(status.dropped).filter(([, total]) => total > 0);
  /** @type {(entry: [string, number]) => Content} */
  const row = ([reason, total]) => h("li", {}, h("span", {}, words(reason)), h("b", {}, count(total)));
  const rows = reasons.sort(([, a], [, b]) => b - a).map(row);
  return card("Dropped, by reason", reasons.length > 0 ? h("ul", { class: "tally" }, ...rows) : empty("Nothing."));
}

/** @returns {View} */
export function overview() {
  /** @type {Site[]} */
  let sites = [];
  let local = "";
  const picture = new NetworkPicture();
  /** @type {Table<Site>} */
  const table = new Table({
    title: "Routers",
    load: wholeList(
      () => sites,
      (site) => site.name,
    ),
    key: (site) => site.name,
    limit: 10,
    nothing: "No other router is known.",
    columns: [
      { title: "Router", cell: (site) => name(site.name) },
      { title: "State", cell: (site) => badge(site.state, presence(site)) },
      {
        title: "Waiting here",
        kind: "number",
        cell: (site) =>
          site.backlog_messages > 0 ? queueLink(`rt$${site.name}@${local}`, count(site.backlog_messages)) : "0",
      },
      { title: "Behind by", cell: (site) => duration(site.oldest_ms), kind: "number" },
      {
        title: "Waiting there",
        cell: (site) => (typeof site.outbound === "number" ? count(site.outbound) : "unknown"),
        kind: "number",
        minor: true,
      },
      { title: "Path", cell: (site) => path(site.path), minor: true },
    ],
  });
  const [top, middle, side] = [h("div", { class: "stack" }), h("div", { class: "charts" }), h("div")];
  return {
    title: "Overview",
    content: [top, picture.element, middle, h("div", { class: "split" }, table.element, side)],
    async refresh(status) {
      const ways = Promise.all([get("links"), get("bridges"), get("forwarders")]);
      const [map, routes, exits] = await Promise.all([get("map"), get("routes"), ways]);
      const ages = new Map(routes.map((route) => [route.destination, route.oldest_ms]));
      // What a router holds for this side of the network waits at its end of the last link of its path.
      const ends = new Map(
        map.links.flatMap(({ near, far }) => [
          [`${near.router}/${far.router}`, far],
          [`${far.router}/${near.router}`, near],
        ]),
      );
      local = status.name;
      sites = map.routers.slice(1).map((router) => ({
        ...router,
        oldest_ms: ages.get(router.name),
        outbound: ends.get([local, ...router.path].slice(-2).join("/"))?.backlog_messages,
      }));
      sites.sort(
        (a, b) => Number(a.state === "live") - Number(b.state === "live") || b.backlog_messages - a.backlog_messages,
      );
      const tiles = h("div", { class: "figures" }, figures(status, sites));
      patch(top, verdict(status, problems(status, sites, exits)), tiles);
      picture.show(map);
      patch(middle, charts());
      patch(side, drops(status));
      await table.refresh(true);
    },
  };
}
