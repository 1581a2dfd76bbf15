// What surrounds every view: the navigation, the router's name, and whether the figures are fresh.

import { login } from "./api.js";
import { h, patch, svg } from "./dom.js";
import { visible } from "./format.js";
import { notices } from "./widgets/dialog.js";
import { address, badge, name } from "./widgets/parts.js";

/** @import { View } from "./main.js" */

/** Each with the views that belong to it, and the outline of its icon. */
const SECTIONS = [
  { title: "Overview", views: ["overview"], icon: "M3 12h4l3-8 4 16 3-8h4" },
  { title: "Network", views: ["network"], icon: "M9 3h6v5H9zM3 16h6v5H3zM15 16h6v5h-6zM12 8v4M6 16v-4h12v4" },
  { title: "Queues", views: ["queues", "queue"], icon: "M12 3l9 5-9 5-9-5zM3 12l9 5 9-5M3 16l9 5 9-5" },
  {
    title: "Clients",
    views: ["connections", "sessions", "subscriptions"],
    icon: "M9 3v5M15 3v5M6 8h12v3a6 6 0 0 1-12 0zM12 17v4",
  },
  { title: "Topics", views: ["topics", "retained"], icon: "M4 9h17M3 15h17M10 3L8 21M16 3l-2 18" },
  { title: "Explain", views: ["explain"], icon: "M3 12h6l5-7h7M9 12l5 7h7M18 2l3 3-3 3M18 16l3 3-3 3" },
];

const THEMES = ["auto", "light", "dark"];

export function applyTheme(theme = localStorage.getItem("theme") ?? "auto") {
  localStorage.setItem("theme", theme);
  document.documentElement.dataset.theme = theme;
  return theme;
}

function themeButton() {
  let theme = applyTheme();
  const onclick = () => {
    theme = applyTheme(THEMES[(THEMES.indexOf(theme) + 1) % THEMES.length]);
    patch(button, `Theme: ${theme}`);
  };
  const button = h("button", { class: "plain", onclick }, `Theme: ${theme}`);
  return button;
}

export class Frame {
  #router = h("b");
  #freshness = h("span");
  #links = h("nav", { class: "sections", "aria-label": "Sections" });
  #banner = h("div", { role: "alert" });
  #view = h("div", { class: "view" });
  #heading = h("h1", { tabindex: -1 });

  /** @param {() => unknown} signOut */
  constructor(signOut) {
    const logo = h("img", { src: "icon.svg", alt: "", width: 32, height: 32 });
    const brand = h(
      "div",
      { class: "brand" },
      logo,
      h("div", {}, this.#router, h("small", {}, `Spinetail ${login.version}`)),
    );
    const settings = h(
      "div",
      { class: "settings" },
      this.#freshness,
      !login.admin && h("span", { class: "tag" }, "read-only"),
      themeButton(),
      h("button", { class: "plain", onclick: signOut }, "Sign out"),
    );
    const side = h("header", { class: "side" }, brand, this.#links, settings);
    this.element = h("div", { class: "frame" }, side, h("main", {}, this.#banner, this.#view), notices);
  }

  /**
   * @param {string} current
   * @param {View} view
   */
  show(current, { title, tools, content }) {
    const links = SECTIONS.map(({ title, views, icon }) => {
      const picture = svg("svg", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: icon }));
      return h(
        "a",
        { href: address(views[0] ?? ""), "aria-current": views.includes(current) && "page" },
        picture,
        title,
      );
    });
    patch(this.#links, links);
    const isFirst = !this.#heading.isConnected;
    patch(this.#heading, title);
    const head = h("div", { class: "title" }, this.#heading, tools);
    this.#view.replaceChildren(h("div", { class: "stack" }, head, content));
    scrollTo(0, 0);
    // Tab then goes on into the new view, and a screen reader says its name.
    if (!isFirst) this.#heading.focus();
  }

  /** @param {string} router */
  fresh(router) {
    document.title = `${visible(router)} · Spinetail`;
    patch(this.#router, name(router));
    patch(this.#freshness, badge("live"));
    patch(this.#banner);
    this.#view.classList.remove("stale");
  }

  /** @param {string} problem */
  stale(problem) {
    patch(this.#freshness, badge("down", "Not live"));
    patch(this.#banner, h("p", { class: "banner" }, name(problem), " What is shown is out of date. Trying again…"));
    this.#view.classList.add("stale");
  }
}
