// Dialogs, questions before something is destroyed, and the notices that tell how a command went.

import { h } from "../dom.js";

/** @import { Content } from "../dom.js" */

const NOTICE_MS = 6000;

export const notices = h("div", { class: "notices", role: "status" });

/**
 * Opens a modal dialog. A button of its form closes it, as does Escape.
 * @param {Content} title
 * @param {Content} body
 * @param {Content} buttons
 * @returns {Promise<string>} The value of the button that closed it.
 */
export function dialog(title, body, buttons = null) {
  const close = h("button", { autofocus: true, value: "" }, buttons ? "Cancel" : "Close");
  const id = `dialog-${document.querySelectorAll("dialog").length}`;
  const element = h(
    "dialog",
    { "aria-labelledby": id },
    h("h2", { id }, title),
    h("div", { class: "dialog-body", tabindex: 0 }, body),
    h("form", { method: "dialog", class: "buttons" }, close, buttons),
  );
  document.body.append(element);
  element.showModal();
  return new Promise((resolve) => {
    element.addEventListener("close", () => {
      element.remove();
      resolve(element.returnValue);
    });
  });
}

export function closeDialogs() {
  for (const element of document.querySelectorAll("dialog")) element.close();
}

/**
 * Asks first. The focus starts on Cancel, so a stray Enter destroys nothing.
 * @param {Content} title
 * @param {Content} consequence
 * @param {string} verb
 */
export async function confirm(title, consequence, verb) {
  const yes = h("button", { class: "danger filled", value: "yes" }, verb);
  return (await dialog(title, h("p", {}, consequence), yes)) === "yes";
}

/**
 * A failure stays until it is dismissed.
 * @param {Content} text
 * @param {"good" | "bad"} tone
 */
export function notify(text, tone = "good") {
  const notice = h("div", { class: `notice ${tone}` }, h("span", {}, text));
  notice.append(h("button", { class: "plain", "aria-label": "Dismiss", onclick: () => notice.remove() }, "×"));
  notices.append(notice);
  if (tone === "good") setTimeout(() => notice.remove(), NOTICE_MS);
}
