// Messages and their payloads, always as text.

import { h } from "../dom.js";
import { ago, bytes, duration, visible } from "../format.js";
import { dialog } from "./dialog.js";
import { facts, name } from "./parts.js";

/** @import { Data, Message } from "spinetail-api" */
/** @import { Column } from "./table.js" */

const PREVIEW_CHARACTERS = 200;

/** Text as it is, and other bytes in hexadecimal. @param {Data} data */
function readable(data) {
  if ("text" in data) return data.text;
  return Array.from(atob(data.base64), (byte) => byte.charCodeAt(0).toString(16).padStart(2, "0")).join(" ");
}

/** @param {Message} message */
function details(message) {
  const { payload, published_at_ms: published, expires_in_s: expiry } = message;
  const time = published === null ? "" : `${new Date(published).toLocaleString()}, `;
  const properties = message.user_properties.map(([key, value]) => h("div", {}, name(key), ": ", name(value)));
  return [
    facts([
      ["Published", `${time}${ago(message.age_ms)}`],
      ["QoS", `${message.qos}${message.retain ? ", retained" : ""}${message.in_flight ? ", in flight" : ""}`],
      ["Size", `${bytes(message.payload_bytes)}${message.truncated ? ", of which this is the start" : ""}`],
      ["Shown as", "base64" in payload && "hexadecimal, because it is not UTF-8"],
      ["Expires in", expiry !== null && duration(expiry * 1000)],
      ["Content type", message.content_type && name(message.content_type)],
      ["Response topic", message.response_topic && name(message.response_topic)],
      ["Correlation data", message.correlation_data && name(readable(message.correlation_data))],
      ["User properties", properties.length > 0 && properties],
      ["Dead because", message.reason && name(message.reason)],
    ]),
    h("pre", {}, visible(readable(payload), "\n\t")),
  ];
}

/** One line of the payload, which opens the whole message. @param {Message} message */
export function preview(message) {
  const text = visible(readable(message.payload).slice(0, PREVIEW_CHARACTERS).replaceAll(/\s+/g, " ")).trim();
  const onclick = () => dialog(name(message.topic), details(message));
  return h("button", { class: "plain payload", onclick }, h("bdi", {}, text || "(empty)"));
}

/** @type {Column<Message>[]} */
export const MESSAGE_COLUMNS = [
  { title: "Topic", cell: (message) => name(message.topic) },
  { title: "Payload", cell: preview, kind: "wide" },
  { title: "QoS", cell: (message) => String(message.qos), kind: "number", minor: true },
  { title: "Size", cell: (message) => bytes(message.payload_bytes), kind: "number", minor: true },
  { title: "Age", cell: (message) => duration(message.age_ms), kind: "number" },
];
