// Connections, sessions and subscriptions.

import * as actions from "../actions.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { absence, bytes, count, duration, rate } from "../format.js";
import { address, badge, name, queueLink, tabs } from "../widgets/parts.js";
import { Table } from "../widgets/table.js";

/** @import { Figure, Session } from "spinetail-api" */
/** @import { Content } from "../dom.js" */
/** @import { View } from "../main.js" */
/** @import { Column, Options } from "../widgets/table.js" */

/** @type {(figure: Figure) => (Node | string)[]} */
const flow = (figure) => [count(figure.total), h("small", {}, rate(figure.rate))];

/** @type {Column<{ client_id: string, user: string | null }>} */
const CLIENT = {
  title: "Client",
  sort: "name",
  cell: (row) => [name(row.client_id), row.user && h("small", {}, "as ", name(row.user))],
};

/** @type {Column<{ received: Figure, sent: Figure }>[]} */
const FLOW = [
  { title: "Published", sort: "received", cell: (row) => flow(row.received), kind: "number", minor: true },
  { title: "Delivered", sort: "sent", cell: (row) => flow(row.sent), kind: "number", minor: true },
];

/**
 * @template R
 * @param {URLSearchParams} parameters
 * @param {Options<R>} options
 * @param {Content} note
 * @returns {View}
 */
function list(parameters, options, note = null) {
  const table = new Table({ sort: "name", search: parameters.get("search") ?? "", ...options });
  return {
    title: "Clients",
    content: [
      tabs(options.title.toLowerCase(), ["connections", "sessions", "subscriptions"]),
      h("div", { class: "stack" }, note, table.element),
    ],
    refresh: (_, isUrgent) => table.refresh(isUrgent),
  };
}

/** @param {URLSearchParams} parameters */
export function connections(parameters) {
  return list(parameters, {
    title: "Connections",
    load: (listing) => get("connections", listing),
    key: (row) => row.client_id,
    nothing: "No client is connected.",
    columns: [
      CLIENT,
      {
        title: "From",
        minor: true,
        cell: (row) => [row.address, h("small", {}, name(row.listener), ` · ${row.version}`)],
      },
      { title: "Connected for", sort: "age", cell: (row) => duration(row.connected_ms), kind: "number", minor: true },
      { title: "Backlog", sort: "messages", cell: (row) => count(row.messages), kind: "number" },
      ...FLOW,
      { title: "Actions", kind: "actions", cell: (row) => actions.disconnect(row.client_id) },
    ],
  });
}

/** @param {Session} session */
function attendance({ connected, absent_ms, expires_in_ms, persistent }) {
  const state = connected ? badge("connected") : badge("absent", `Away${absence(absent_ms)}`);
  const ending = !connected && expires_in_ms !== null && `ends in ${duration(expires_in_ms)}`;
  return [state, h("small", {}, ending || (persistent ? "persistent" : "clean"))];
}

/** @param {URLSearchParams} parameters */
export function sessions(parameters) {
  /** @type {(row: Session) => Node} */
  const filters = (row) =>
    h("a", { href: address("subscriptions", { client: row.client_id }) }, count(row.subscriptions));
  return list(parameters, {
    title: "Sessions",
    load: (listing) => get("sessions", listing),
    key: (row) => row.client_id,
    nothing: "There is no session.",
    columns: [
      CLIENT,
      { title: "State", sort: "age", cell: attendance },
      { title: "Subscriptions", cell: filters, kind: "number", minor: true },
      { title: "Backlog", sort: "messages", cell: (row) => queueLink(row.queue, count(row.messages)), kind: "number" },
      { title: "Size", sort: "bytes", cell: (row) => bytes(row.bytes), kind: "number", minor: true },
      ...FLOW,
      { title: "Actions", kind: "actions", cell: (row) => actions.deleteSession(row.client_id) },
    ],
  });
}

/** @param {URLSearchParams} parameters */
export function subscriptions(parameters) {
  const client_id = parameters.get("client");
  const all = h("a", { href: address("subscriptions") }, "Show all");
  const note = client_id !== null && h("p", {}, "Only those of ", name(client_id), ". ", all);
  return list(
    parameters,
    {
      title: "Subscriptions",
      load: (listing) => get("subscriptions", { ...listing, client_id }),
      key: (row) => JSON.stringify([row.client_id, row.filter]),
      nothing: "There is no subscription.",
      columns: [
        { title: "Client", sort: "name", cell: (row) => name(row.client_id) },
        { title: "Filter", cell: (row) => name(row.filter) },
        { title: "QoS", cell: (row) => String(row.qos), kind: "number", minor: true },
        { title: "Matched", sort: "sent", cell: (row) => count(row.matched.total), kind: "number" },
        { title: "Rate", sort: "rate", cell: (row) => rate(row.matched.rate), kind: "number", minor: true },
      ],
    },
    note,
  );
}
