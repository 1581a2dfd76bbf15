// A button for each command. Whatever discards messages or cuts a connection asks first.

import * as api from "./api.js";
import { h } from "./dom.js";
import { plural } from "./format.js";
import { closeDialogs, confirm, dialog, notify } from "./widgets/dialog.js";
import { facts, name } from "./widgets/parts.js";

/** @import { Queue } from "spinetail-api" */
/** @import { Content } from "./dom.js" */

/** Tells, as a `done` event, that something may have changed. */
export const commands = new EventTarget();

/**
 * The read-only token gets no button.
 * @param {string} label
 * @param {() => Promise<Content>} act Gives what to tell the user, or nothing if they have backed out.
 * @param {string} kind
 */
function button(label, act, kind = "") {
  const onclick = async () => {
    try {
      const outcome = await act();
      if (outcome) notify(outcome);
    } catch (error) {
      notify(name(api.reason(error)), "bad");
    }
    commands.dispatchEvent(new Event("done"));
  };
  return api.login.admin && h("button", { type: "button", class: kind, "data-key": label, onclick }, label);
}

/**
 * @param {string} verb
 * @param {string} subject
 * @param {string} consequence
 * @param {Parameters<typeof api.command>[0]} command
 */
function destructive(verb, subject, consequence, command) {
  const act = async () => {
    if (!(await confirm([`${verb} `, name(subject), "?"], `${consequence} This cannot be undone.`, verb))) return null;
    closeDialogs();
    return `Discarded ${plural((await api.command(command)).messages, "message")}.`;
  };
  return button(verb, act, "danger");
}

/** @param {Queue} queue */
export function purge({ name: queue, messages }) {
  const consequence = `All that the queue holds is discarded: ${plural(messages, "message")} at present.`;
  return destructive("Purge", queue, consequence, { purge: { queue } });
}

/** @param {string} client_id */
export function deleteSession(client_id) {
  const consequence = "Its client is disconnected, and its subscriptions and waiting messages are discarded.";
  return destructive("Delete", client_id, consequence, { "delete-session": { client_id } });
}

/** @param {string} router */
export function forget(router) {
  const consequence = "Its subscriptions, its last path and the messages that wait for it are discarded.";
  return destructive("Forget", router, consequence, { forget: { router } });
}

/** @param {string} client_id */
export function disconnect(client_id) {
  return button("Disconnect", async () => {
    const consequence = "Its will is published. A persistent session stays, and the client may connect again.";
    if (!(await confirm(["Disconnect ", name(client_id), "?"], consequence, "Disconnect"))) return null;
    await api.command({ disconnect: { client_id } });
    return ["Disconnected ", name(client_id), "."];
  });
}

/** @param {Queue} queue */
export function replay({ name: queue, kind }) {
  return button("Replay", async () => {
    const into = h("input", { spellcheck: "false", autocapitalize: "off" });
    const [effect, label] =
      kind === "dead-letters"
        ? ["The messages move back to where they were bound.", "Or to the queue named"]
        : ["The messages stay for this queue's consumer, and another queue gets a copy.", "The queue to copy them to"];
    const body = [h("p", {}, effect), h("label", {}, label, into)];
    const yes = h("button", { class: "filled", value: "yes" }, "Replay");
    if ((await dialog(["Replay ", name(queue)], body, yes)) !== "yes") return null;
    const { messages, running } = await api.command({ replay: { queue, into: into.value || null } });
    return `${running ? "Replaying" : "Replayed"} ${plural(messages, "message")}.`;
  });
}

/** @param {Queue} queue */
export function download({ name: queue, messages }) {
  return button("Export", async () => {
    notify(`Exporting ${plural(messages, "message")}…`);
    const href = URL.createObjectURL(await api.exported(queue));
    h("a", { href, download: `${queue.replaceAll(/[^\w-]+/g, "_").slice(0, 100)}.jsonl` }).click();
    // The browser gives no sign of having read it.
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    return null;
  });
}

/**
 * @param {"connector" | "bridge" | "forwarder"} kind
 * @param {string} which
 * @param {string} state
 */
export function toggle(kind, which, state) {
  const enabled = state !== "up" && state !== "down";
  const body = { name: which, enabled };
  const command = {
    connector: { "set-connector": body },
    bridge: { "set-bridge": body },
    forwarder: { "set-forwarder": body },
  }[kind];
  return button(enabled ? "Enable" : "Disable", async () => {
    const consequence = "Messages wait in their queue until it is enabled again, or the configuration is reloaded.";
    if (!enabled && !(await confirm([`Disable the ${kind} `, name(which), "?"], consequence, "Disable"))) return null;
    await api.command(command);
    return [`${enabled ? "Enabled" : "Disabled"} the ${kind} `, name(which), "."];
  });
}

export function reload() {
  return button("Reload configuration", async () => {
    const { changed, needs_restart, warnings } = await api.reload();
    if (changed.length + needs_restart.length + warnings.length === 0) return "Reloaded. Nothing has changed.";
    /** @type {(lines: string[]) => Content} */
    const list = (lines) => lines.length > 0 && lines.map((line) => h("div", {}, name(line)));
    const outcome = facts([
      ["Changed", list(changed) || "nothing"],
      ["Needs a restart", list(needs_restart)],
      ["Warnings", list(warnings)],
    ]);
    await dialog("Reloaded the configuration", outcome);
    return null;
  });
}
