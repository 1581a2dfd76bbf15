// The list of queues, and one queue with its messages and what can be done to it.

import * as actions from "../actions.js";
import { Failure, get, login } from "../api.js";
import { h, patch } from "../dom.js";
import { bytes, count, duration, words } from "../format.js";
import { MESSAGE_COLUMNS } from "../widgets/message.js";
import { badge, empty, figure, name, needsAdmin, queueLink } from "../widgets/parts.js";
import { Table } from "../widgets/table.js";

/** @import { Message, Queue } from "spinetail-api" */
/** @import { View } from "../main.js" */
/** @import { Column } from "../widgets/table.js" */

const PAYLOAD_BYTES = 4096;

/** @param {Queue} queue */
function kind(queue) {
  if (queue.replaying) return badge("paused", "Replaying");
  return queue.kind === "dead-letters" && queue.messages > 0 ? badge("paused", words(queue.kind)) : words(queue.kind);
}

/**
 * @param {URLSearchParams} parameters
 * @returns {View}
 */
export function queues(parameters) {
  const table = new Table({
    title: "All queues",
    load: (listing) => get("queues", listing),
    key: (queue) => queue.name,
    sort: "messages",
    search: parameters.get("search") ?? "",
    nothing: "There is no queue.",
    columns: [
      { title: "Queue", sort: "name", cell: (queue) => queueLink(queue.name) },
      { title: "Kind", cell: kind, minor: true },
      { title: "Messages", sort: "messages", cell: (queue) => count(queue.messages), kind: "number" },
      { title: "Size", sort: "bytes", cell: (queue) => bytes(queue.bytes), kind: "number", minor: true },
      { title: "Oldest", sort: "age", cell: (queue) => duration(queue.oldest_ms), kind: "number" },
    ],
  });
  return { title: "Queues", content: table.element, refresh: (_, isUrgent) => table.refresh(isUrgent) };
}

/** @param {string} queue */
function messages(queue) {
  /** @type {Column<Message>} */
  const note = {
    title: "Note",
    minor: true,
    cell: (message) => (message.reason ? name(message.reason) : message.in_flight && "in flight"),
  };
  return new Table({
    title: "Messages, oldest first",
    async load({ after, limit }) {
      const page = await get("messages", { queue, from: Number(after ?? 0), limit, payload_bytes: PAYLOAD_BYTES });
      return { items: page.items, next: page.next === null ? null : String(page.next) };
    },
    key: (message) => String(message.number),
    search: false,
    limit: 25,
    nothing: "The queue is empty.",
    columns: [...MESSAGE_COLUMNS, note],
  });
}

/**
 * @param {URLSearchParams} parameters
 * @returns {View}
 */
export function queue(parameters) {
  const own = parameters.get("name") ?? "";
  const [summary, tools, table] = [h("div"), h("div", { class: "buttons" }), messages(own)];
  return {
    title: name(own),
    tools,
    content: [summary, login.admin ? table.element : needsAdmin()],
    async refresh(_, isUrgent) {
      const queue = await get("queue", { queue: own }).catch((error) => {
        if (error instanceof Failure && error.status === 404) return null;
        throw error;
      });
      table.element.hidden = queue === null;
      patch(tools, queue && [actions.download(queue), actions.replay(queue), actions.purge(queue)]);
      if (!queue) return patch(summary, h("div", { class: "card" }, empty("There is no queue of this name now.")));
      const figures = [
        figure({ label: "Messages", value: count(queue.messages), detail: queue.replaying && "being replayed" }),
        figure({ label: "Size", value: bytes(queue.bytes) }),
        figure({ label: "Oldest", value: duration(queue.oldest_ms) }),
        figure({ label: "Kind", value: words(queue.kind) }),
      ];
      patch(summary, h("div", { class: "figures" }, figures));
      if (login.admin) await table.refresh(isUrgent);
    },
  };
}
