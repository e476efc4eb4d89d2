// Buttons, menus and fields.

import { box, el, fill } from "./dom.js";

/** @import { Attributes } from "./dom.js" */

/** @typedef {[text: string, act: () => unknown, attributes?: Attributes]} MenuItem */

/** The classes of the button that a user most likely wants. */
export const PRIMARY = "lens-button lens-primary";

/**
 * Makes a button. The second click of a double click does nothing, unless `repeats` is among the
 * attributes.
 * @param {string} text
 * @param {() => unknown} act
 * @param {Attributes} attributes
 */
export function button(text, act, { repeats, ...attributes } = {}) {
  /** @param {MouseEvent} event */
  function onclick(event) {
    const isFirstClick = event.detail < 2;
    if (repeats || isFirstClick) {
      act();
    }
  }
  const defaults = { type: "button", class: "lens-button", "data-key": text, onclick };
  return el("button", { ...defaults, ...attributes }, text);
}

/**
 * Makes a button whose face is a sign, such as an arrow.
 * @param {string} sign
 * @param {string} name For the tooltip and for screen readers.
 * @param {() => unknown} act
 */
export function signButton(sign, name, act) {
  return button(sign, act, { title: name, "aria-label": name, repeats: true });
}

/**
 * Makes a button that opens the browser's file chooser.
 * @param {string} text
 * @param {(files: File[]) => unknown} onChoose
 * @param {Attributes} attributes With `multiple`, several files can be chosen.
 */
export function fileButton(text, onChoose, { multiple, ...attributes } = {}) {
  const input = el("input", { type: "file", hidden: "", multiple: multiple ? "" : null });
  input.onchange = () => {
    const files = [...(input.files ?? [])];
    input.value = ""; // so that the same file can be chosen again
    if (files.length) {
      onChoose(files);
    }
  };
  const opener = button(text, () => input.click(), attributes);
  return el("span", {}, opener, input);
}

/**
 * Makes a drop-down menu, which closes on a choice, on Escape, or when it loses the focus.
 * @param {string} title
 * @param {MenuItem[]} items
 */
export function menu(title, items) {
  const summary = el(
    "summary",
    { class: "lens-button", role: "button", "aria-label": title, "data-key": title },
    title,
  );
  const choices = items.map(([text, act, attributes]) =>
    button(text, () => choose(act), { class: "lens-choice", ...attributes }),
  );
  const node = el("details", { class: "lens-menu" }, summary, el("div", { tabindex: -1 }, choices));

  /** @param {() => unknown} act */
  function choose(act) {
    closeAndKeepFocus(node);
    act();
  }

  closeWhenLeft(node);
  return node;
}

/**
 * Makes a drop-down close on Escape, or when it loses the focus.
 * @param {HTMLDetailsElement} node
 */
export function closeWhenLeft(node) {
  node.addEventListener("focusout", ({ relatedTarget }) => {
    if (!node.contains(/** @type {Node} */ (relatedTarget))) {
      node.open = false;
    }
  });
  node.addEventListener("keydown", (event) => {
    if (event.key === "Escape" && node.open) {
      event.stopPropagation(); // or the same press would also end a presentation
      closeAndKeepFocus(node);
    }
  });
}

/** @param {HTMLDetailsElement} node */
function closeAndKeepFocus(node) {
  node.open = false;
  node.querySelector("summary")?.focus();
}

/**
 * Makes a field: an input under its label.
 * @param {string} label
 * @param {HTMLElement} input It must have an id.
 * @param {string} classes
 */
export function labelled(label, input, classes = "field") {
  return box(classes, el("label", { for: input.id }, label), input);
}

/**
 * Replaces the options of a select, and chooses one.
 * @param {HTMLSelectElement} select
 * @param {string[][]} options Each a value and its text.
 * @param {string} chosen
 */
export function setOptions(select, options, chosen) {
  const nodes = options.map(([value, text]) => el("option", { value }, text));
  fill(select, nodes);
  select.value = chosen;
}

/**
 * Returns whether a key press is no shortcut of ours: it has a modifier, or a dialog is open.
 * @param {KeyboardEvent} event
 */
export function isKeyForElsewhere(event) {
  const isCovered =
    document.querySelector("dialog[open], :popover-open:not([role=tooltip])") !== null;
  return isCovered || event.ctrlKey || event.metaKey || event.altKey;
}
