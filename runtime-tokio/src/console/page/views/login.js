// What is shown without a valid token.

import { h } from "../dom.js";

/**
 * @param {string | false} problem
 * @param {(token: string) => unknown} onToken
 */
export function loginForm(problem, onToken) {
  const field = h("input", { type: "password", required: true, autocomplete: "off", autofocus: true });
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    onToken(field.value.replace(/.*#token=/, ""));
  };
  const form = h(
    "form",
    { class: "card", onsubmit },
    h("img", { src: "icon.svg", alt: "", width: 44, height: 44 }),
    h("h1", {}, "Spinetail console"),
    h("p", {}, "On the broker's machine, run this and open the link that it prints:"),
    h("pre", {}, "spinetail console"),
    problem && h("p", { class: "banner", role: "alert" }, problem),
    h("label", {}, "Or paste the link or its token", field),
    h("button", { class: "filled" }, "Sign in"),
  );
  return h("main", { class: "login" }, form);
}
