// Who would get a message on a topic, by which path, and what a user may do with it.

import { Failure, get } from "../api.js";
import { h, patch } from "../dom.js";
import { count, words } from "../format.js";
import { address, badge, card, empty, facts, name, path, queueLink } from "../widgets/parts.js";
import { Table, wholeList } from "../widgets/table.js";

/** @import { Explanation, Recipient } from "spinetail-api" */
/** @import { View } from "../main.js" */

/** @param {URLSearchParams} parameters */
function question(parameters) {
  /** @type {(label: string, key: string, placeholder: string) => Node} */
  const field = (label, key, placeholder) => {
    const attributes = { name: key, value: parameters.get(key), placeholder, required: key === "topic" };
    return h("label", {}, label, h("input", { ...attributes, spellcheck: "false", autocapitalize: "off" }));
  };
  const form = h(
    "form",
    { class: "card question" },
    field("Topic", "topic", "sensors/tank"),
    field("User", "user", "optional"),
    field("Client id", "client_id", "optional"),
    h("button", { class: "filled" }, "Explain"),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const stated = [...new FormData(form)].filter(([, value]) => value).map(([key, value]) => [key, String(value)]);
    location.hash = address("explain", Object.fromEntries(stated));
  });
  return form;
}

/** @param {Recipient} recipient */
function fate({ withheld, online }) {
  if (withheld) return [badge("withheld"), h("small", {}, name(withheld))];
  return online ? badge("up", "At once") : [badge("absent", "Waits"), h("small", {}, "QoS 0 is dropped")];
}

/** @param {Explanation} explanation */
function notes({ permissions, recipients, total, retained }) {
  const rights = facts(
    permissions.map(({ right, allowed, reason }) => [
      words(right),
      [badge(allowed ? "allowed" : "denied"), h("small", {}, name(reason))],
    ]),
  );
  return [
    permissions.length > 0 && card("What the user may do", h("div", { class: "padded" }, rights)),
    total > recipients.length && h("p", {}, `The first ${count(recipients.length)} of ${count(total)} are listed.`),
    retained && h("p", {}, "The topic has a retained value, which new subscribers get."),
  ];
}

/**
 * @param {URLSearchParams} parameters
 * @returns {View}
 */
export function explain(parameters) {
  const [topic, user, client_id] = ["topic", "user", "client_id"].map((key) => parameters.get(key));
  if (!topic) {
    const hint = empty("Give a topic to see who would get a message on it. Nothing is published.");
    return { title: "Explain", content: [question(parameters), hint] };
  }
  /** @type {Recipient[]} */
  let recipients = [];
  /** @type {Table<Recipient>} */
  const table = new Table({
    title: "Recipients",
    load: wholeList(
      () => recipients,
      (recipient) => recipient.name,
    ),
    key: (recipient) => recipient.queue,
    nothing: "Nobody would get it.",
    columns: [
      { title: "Recipient", cell: (it) => [queueLink(it.queue, name(it.name)), h("small", {}, it.kind)] },
      { title: "Delivery", cell: fate },
      { title: "Because of", cell: (it) => it.filters.map((filter) => h("div", {}, name(filter))) },
      { title: "Path", cell: (it) => path(it.path), minor: true },
      { title: "QoS", cell: (it) => String(it.qos), kind: "number", minor: true },
    ],
  });
  const rest = h("div", { class: "stack" });
  return {
    title: "Explain",
    content: [question(parameters), table.element, rest],
    async refresh() {
      try {
        const explanation = await get("explain", { topic, user, client_id });
        recipients = explanation.recipients;
        patch(rest, notes(explanation));
        await table.refresh(true);
      } catch (error) {
        if (!(error instanceof Failure && [400, 404].includes(error.status))) throw error;
        table.element.hidden = true;
        patch(rest, h("p", { class: "banner" }, name(error.message)));
      }
    },
  };
}
