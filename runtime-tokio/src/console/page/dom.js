// Makes and updates elements. Strings only ever become text nodes and attribute values, so nothing is read as markup.

/** @typedef {Node | string | null | undefined | false} Leaf */
/** @typedef {Leaf | Leaf[]} Content */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: Event) => unknown)>} Attributes */

/** Handlers are properties, so that `patch` can hand them on to the element that stays. */
const HANDLERS = /** @type {const} */ (["onclick", "oninput", "onsubmit"]);

/**
 * @template {HTMLElement | SVGElement} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Content[]} content
 * @returns {E}
 */
function fill(element, attributes, content) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Reflect.set(element, name, value);
    else if (value !== null && value !== undefined && value !== false) setAttribute(element, name, value);
  }
  element.append(...nodes(content));
  return element;
}

/**
 * @param {HTMLElement | SVGElement} element
 * @param {string} name
 * @param {string | number | true} value
 */
function setAttribute(element, name, value) {
  // The content security policy refuses a style attribute, but not the same through the object model.
  if (name === "style") element.style.cssText = String(value);
  else element.setAttribute(name, value === true ? "" : String(value));
}

/**
 * @param {Content[]} content
 * @returns {Node[]}
 */
function nodes(content) {
  return content.flat().flatMap((leaf) => (leaf ? [typeof leaf === "string" ? new Text(leaf) : leaf] : []));
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
export function h(tag, attributes = {}, ...content) {
  return fill(document.createElement(tag), attributes, content);
}

/**
 * @template {keyof SVGElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
export function svg(tag, attributes = {}, ...content) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, content);
}

/**
 * Makes `parent` hold `content`, and keeps the nodes that it can, so that a refresh loses no focus, selection or scroll
 * position. An element with a `data-key` is never reused for another key.
 * @param {Element} parent
 * @param {Content[]} content
 */
export function patch(parent, ...content) {
  /** @type {Map<string, Node[]>} */
  const spare = new Map();
  for (const node of [...parent.childNodes].reverse()) {
    const alike = spare.get(identity(node)) ?? [];
    alike.push(node);
    spare.set(identity(node), alike);
  }
  const wanted = nodes(content).map((fresh) => {
    const old = spare.get(identity(fresh))?.pop();
    if (old) update(old, fresh);
    return old ?? fresh;
  });
  for (const node of [...spare.values()].flat()) parent.removeChild(node);
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {Node} node */
function identity(node) {
  return node instanceof Element ? `${node.nodeName} ${node.getAttribute("data-key") ?? ""}` : node.nodeName;
}

/**
 * @param {Node} old
 * @param {Node} fresh
 */
function update(old, fresh) {
  if (old === fresh) return;
  if (!(old instanceof HTMLElement || old instanceof SVGElement) || !(fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) setAttribute(old, name, value);
  for (const name of HANDLERS) Reflect.set(old, name, Reflect.get(fresh, name));
  patch(old, [...fresh.childNodes]);
}
