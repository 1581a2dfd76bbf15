// Every way out of this router: links, routes, bridges and forwarders.

import * as actions from "../actions.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { ago, bytes, count, duration, rate } from "../format.js";
import { NetworkPicture } from "../map/map.js";
import { badge, name, path, queueLink } from "../widgets/parts.js";
import { Table, wholeList } from "../widgets/table.js";

/** @import { Link, Traffic } from "spinetail-api" */
/** @import { View } from "../main.js" */
/** @import { Column } from "../widgets/table.js" */

const ROWS = 20;

/** @type {Column<{ state: string, last_error: string | null, last_contact_ms?: number | null }>} */
const STATE = {
  title: "State",
  cell: ({ state, last_error, last_contact_ms }) => [
    badge(state),
    state !== "up" && typeof last_contact_ms === "number" && h("small", {}, `last contact ${ago(last_contact_ms)}`),
    state !== "up" && last_error && h("small", {}, name(last_error)),
  ],
};

/** @type {Column<{ messages: number, oldest_ms: number | null }>[]} */
const BACKLOG = [
  { title: "Backlog", cell: (row) => count(row.messages), kind: "number" },
  { title: "Behind by", cell: (row) => duration(row.oldest_ms), kind: "number", minor: true },
];

/** @type {Column<Traffic>[]} */
const FLOW = [
  { title: "In", cell: (row) => rate(row.received.rate), kind: "number", minor: true },
  { title: "Out", cell: (row) => rate(row.sent.rate), kind: "number", minor: true },
];

/** @type {Column<{ round_trip_ms: number | null }>} */
const ROUND_TRIP = { title: "Round trip", cell: (row) => duration(row.round_trip_ms), kind: "number", minor: true };

/** @type {(queue: string, messages: number) => Node | string} */
const deadLetters = (queue, messages) => (messages > 0 ? queueLink(queue, count(messages)) : "0");

/** @param {Link} link */
function volume(link) {
  const [wire, plain] = [
    link.bytes_sent.total + link.bytes_received.total,
    link.plain_bytes_sent + link.plain_bytes_received,
  ];
  return [bytes(wire), link.compressed && h("small", {}, `${bytes(plain)} uncompressed`)];
}

function links() {
  /** @type {(link: Link) => string} */
  const key = (link) => [link.router, link.connector, link.listener, link.address].join(" ");
  /** @type {(link: Link) => string} */
  const via = ({ connector, listener }) =>
    connector ? `connector ${connector}` : listener ? `listener ${listener}` : "–";
  return new Table({
    title: "Links",
    load: wholeList(() => get("links"), key),
    key,
    limit: ROWS,
    nothing: "No link or connector.",
    columns: [
      { title: "Neighbour", cell: (link) => name(link.router) },
      STATE,
      {
        title: "By",
        cell: (link) => [name(via(link)), link.address && h("small", {}, name(link.address))],
        minor: true,
      },
      ...BACKLOG,
      ...FLOW,
      ROUND_TRIP,
      { title: "Traffic", cell: volume, kind: "number", minor: true },
      {
        title: "Actions",
        kind: "actions",
        cell: (link) => link.connector && actions.toggle("connector", link.connector, link.state),
      },
    ],
  });
}

function routes() {
  return new Table({
    title: "Routes",
    load: wholeList(
      () => get("routes"),
      (route) => route.destination,
    ),
    key: (route) => [route.destination, ...route.path].join("/"),
    limit: ROWS,
    optional: true,
    nothing: "No other router is known.",
    columns: [
      { title: "Destination", cell: (route) => name(route.destination) },
      { title: "State", cell: ({ live, in_use }) => (live ? badge("up", in_use ? "In use" : "Spare") : badge("down")) },
      { title: "Path", cell: (route) => path(route.path), minor: true },
      { title: "Filters", cell: (route) => count(route.interest), kind: "number", minor: true },
      ...BACKLOG,
      { title: "Actions", kind: "actions", cell: (route) => !route.live && actions.forget(route.destination) },
    ],
  });
}

function bridges() {
  return new Table({
    title: "Bridges",
    load: wholeList(
      () => get("bridges"),
      (bridge) => `${bridge.name} ${bridge.address}`,
    ),
    key: (bridge) => bridge.name,
    limit: ROWS,
    optional: true,
    nothing: "No bridge.",
    columns: [
      {
        title: "Bridge",
        cell: (it) => [queueLink(`bridge$${it.name}`, name(it.name)), h("small", {}, name(it.address))],
      },
      STATE,
      ...BACKLOG,
      ...FLOW,
      ROUND_TRIP,
      { title: "Dead letters", cell: (it) => deadLetters(`dead$bridge$${it.name}`, it.dead_letters), kind: "number" },
      { title: "Actions", kind: "actions", cell: (it) => actions.toggle("bridge", it.name, it.state) },
    ],
  });
}

function forwarders() {
  return new Table({
    title: "Forwarders",
    load: wholeList(
      () => get("forwarders"),
      (forwarder) => forwarder.name,
    ),
    key: (forwarder) => forwarder.name,
    limit: ROWS,
    optional: true,
    nothing: "No forwarder.",
    columns: [
      { title: "Forwarder", cell: (it) => queueLink(`route$${it.name}`, name(it.name)) },
      STATE,
      ...BACKLOG,
      { title: "Delivered", cell: (it) => rate(it.delivered.rate), kind: "number", minor: true },
      { title: "Retries", cell: (it) => count(it.retries), kind: "number", minor: true },
      ROUND_TRIP,
      { title: "Dead letters", cell: (it) => deadLetters(`dead$${it.name}`, it.dead_letters), kind: "number" },
      { title: "Actions", kind: "actions", cell: (it) => actions.toggle("forwarder", it.name, it.state) },
    ],
  });
}

/** @returns {View} */
export function network() {
  const picture = new NetworkPicture();
  picture.element.classList.add("tall");
  const tables = [links(), routes(), bridges(), forwarders()];
  return {
    title: "Network",
    tools: actions.reload(),
    content: [picture.element, ...tables.map((table) => table.element)],
    async refresh(_, isUrgent) {
      await Promise.all([
        get("map").then((map) => picture.show(map)),
        ...tables.map((table) => table.refresh(isUrgent)),
      ]);
    },
  };
}
