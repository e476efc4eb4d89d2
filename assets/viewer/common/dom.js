// Building the page. Text from a trace only ever enters it as a text node.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[] | (Leaf | Leaf[])[]} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/**
 * el("div", { class: "a", onclick: act }, child, "text")
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {Child[]} children
 */
export function el(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name.slice(2), value);
    else if (value != null) node.setAttribute(name, String(value));
  }
  node.append(...leaves(children));
  return node;
}

/** @param {string} tag */
export const svg = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
/** A div with these classes, each with the prefix "lens-". @param {string} names @param {Child[]} children */
export const box = (names, ...children) =>
  el("div", { class: names.replace(/\S+/g, "lens-$&") }, ...children);
/** @param {Child[]} children */
export const remark = (...children) => el("p", { class: "lens-remark" }, ...children);
/** @param {string} label */
export const token = (label) => el("span", { class: "lens-token" }, label);

/** @param {Child[]} children @returns {(Node | string)[]} */
function leaves(children) {
  return children
    .flat(2)
    .flatMap((child) => (typeof child === "number" ? String(child) : child || []));
}

/**
 * Replace a node's children. If that removes the focus, it goes to the element with the same
 * `data-key`, or else to the nearest holder that can take it.
 * @param {HTMLElement} node @param {Child[]} children
 */
export function fill(node, ...children) {
  const active = document.activeElement;
  const held = active instanceof HTMLElement && active !== node && node.contains(active);
  node.replaceChildren(...leaves(children));
  if (!held) return;
  const twin = active.isConnected
    ? active
    : node.querySelector(`[data-key="${CSS.escape(active.dataset.key ?? "-")}"]`);
  /** @type {HTMLElement | null} */ (twin ?? node.closest("[tabindex]"))?.focus({
    preventScroll: true,
  });
}

/**
 * The second click of a double click does nothing, unless `repeats` is among the attributes.
 * @param {string} text @param {() => unknown} act @param {Attributes} attributes
 */
export function button(text, act, { repeats, ...attributes } = {}) {
  const onclick = (/** @type {MouseEvent} */ event) => (repeats || event.detail < 2) && act();
  return el(
    "button",
    { type: "button", class: "lens-button", "data-key": text, onclick, ...attributes },
    text,
  );
}

/** A button whose face is a sign. @param {string} sign @param {string} name @param {() => unknown} act */
export const signButton = (sign, name, act) =>
  button(sign, act, { title: name, "aria-label": name, repeats: true });

/** @param {string} text @param {boolean} multiple @param {(files: File[]) => unknown} take @param {Attributes} attributes */
export function fileButton(text, multiple, take, attributes = {}) {
  const input = el("input", { type: "file", hidden: "", multiple: multiple ? "" : null });
  input.onchange = () => {
    const files = [...(input.files ?? [])];
    input.value = ""; // so that the same file can be chosen again
    if (files.length) take(files);
  };
  return el(
    "span",
    {},
    button(text, () => input.click(), attributes),
    input,
  );
}

/** @param {string} title @param {[string, () => unknown][]} items */
export function menu(title, items) {
  const summary = el(
    "summary",
    { class: "lens-button", role: "button", "aria-label": title, "data-key": title },
    title,
  );
  const close = () => void (node.open = false);
  const choices = items.map(([text, act]) =>
    button(text, () => (close(), summary.focus(), act()), { class: "lens-choice" }),
  );
  const node = el("details", { class: "lens-menu" }, summary, el("div", { tabindex: -1 }, choices));
  node.addEventListener(
    "focusout",
    ({ relatedTarget }) => node.contains(/** @type {Node} */ (relatedTarget)) || close(),
  );
  node.addEventListener("keydown", ({ key }) => key === "Escape" && (close(), summary.focus()));
  return node;
}

/** @param {HTMLSelectElement} select @param {string[][]} options Each a value and its text. @param {string} value */
export function setOptions(select, options, value) {
  fill(
    select,
    options.map(([own, text]) => el("option", { value: own }, text)),
  );
  select.value = value;
}

/** @param {string} name @param {Blob} data */
export function download(name, data) {
  const href = URL.createObjectURL(data);
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}
