// Building the page. Text from a trace only ever enters it as a text node.

/**
 * A child that is false, null, undefined or empty text is left out.
 * @typedef {Node | string | number | false | null | undefined} Leaf
 * @typedef {Leaf | Leaf[] | (Leaf | Leaf[])[]} Child
 */

/**
 * A function is an event's listener, and an attribute that is null or undefined is left out.
 * @typedef {string | number | boolean | null | undefined | ((event: any) => unknown)} Attribute
 * @typedef {Record<string, Attribute>} Attributes
 */

const DOWNLOAD_LINK_LIFE_MS = 60000;

/**
 * Makes an element, as in `el("div", { class: "a", onclick: act }, child, "text")`.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function el(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      node.addEventListener(name.slice("on".length), value);
    } else if (value != null) {
      node.setAttribute(name, String(value));
    }
  }
  node.append(...leaves(children));
  return node;
}

/**
 * Makes an SVG element.
 * @param {string} tag
 * @param {Record<string, string>} attributes
 */
export function svg(tag, attributes = {}) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) {
    node.setAttribute(name, value);
  }
  return node;
}

/**
 * Makes a div with these classes, each with the prefix "lens-".
 * @param {string} classes
 * @param {Child[]} children
 */
export function box(classes, ...children) {
  return el("div", { class: classes.replace(/\S+/g, "lens-$&") }, ...children);
}

/**
 * Makes a paragraph of small, faint text.
 * @param {Child[]} children
 */
export function remark(...children) {
  return el("p", { class: "lens-remark" }, ...children);
}

/**
 * Makes a token's label, for use within running text.
 * @param {string} label
 */
export function token(label) {
  return el("span", { class: "lens-token" }, label);
}

/**
 * Returns the children as a flat list, without those that are to be left out.
 * @param {Child[]} children
 * @returns {(Node | string)[]}
 */
function leaves(children) {
  return children.flat(2).flatMap((child) => {
    if (typeof child === "number") {
      return String(child);
    }
    return child || [];
  });
}

/**
 * Replaces a node's children. If that removes the focus, it goes to the element with the same
 * `data-key`, or else to the nearest holder that can take it.
 * @param {HTMLElement} node
 * @param {Child[]} children
 */
export function fill(node, ...children) {
  const focused = document.activeElement;
  const heldFocus = focused instanceof HTMLElement && focused !== node && node.contains(focused);
  node.replaceChildren(...leaves(children));
  if (heldFocus) {
    heirOfFocus(node, focused)?.focus({ preventScroll: true });
  }
}

/**
 * Returns the element that should have the focus once a node's children have been replaced.
 * @param {HTMLElement} node
 * @param {HTMLElement} focused The element that had it before.
 * @returns {HTMLElement | null}
 */
function heirOfFocus(node, focused) {
  if (focused.isConnected) {
    return focused;
  }
  const key = CSS.escape(focused.dataset.key ?? "-");
  return node.querySelector(`[data-key="${key}"]`) ?? node.closest("[tabindex]");
}

/**
 * Makes the browser save some data as a file.
 * @param {string} name
 * @param {Blob} data
 */
export function download(name, data) {
  const href = URL.createObjectURL(data);
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_LINK_LIFE_MS);
}

/**
 * Scrolls to a part of the page, and gives it the keyboard.
 * @param {HTMLElement} node
 */
export function bringIntoView(node) {
  node.scrollIntoView({ block: "nearest" });
  node.focus({ preventScroll: true });
}
