// Adding policies to the table and the chart, from a menu or by their typed names.

import { scopeOf } from "../app/address.js";
import { button, labelled, setOptions } from "../common/controls.js";
import { box, el, fill } from "../common/dom.js";
import { CheckedField } from "./checked_field.js";

/** @import { Context } from "../app/context.js" */

/** Among the added policies in the address, this shows every policy that was tried. */
const ALL = "all";
/** @type {PolicyKind} */
const TYPED = { kind: "", label: "Typed names…", asks_for: "Names" };

export class PolicyForm {
  /** @type {PolicyKind[]} */
  menu = [];
  /** The names of the policies that the address adds. @type {string[]} */
  added = [];

  kindSelect = el("select", { id: "lens-policy-kind", onchange: () => this.showField() });
  field = new CheckedField("lens-policy-number", "");
  allSwitch = el("input", { type: "checkbox", onchange: () => this.go(this.added) });
  allWords = el("span");
  chips = box("chips");
  node = el(
    "form",
    { class: "lens-policy-form", onsubmit: (event) => this.add(event) },
    labelled("Try another policy", this.kindSelect),
    this.field.node,
    el("button", { class: "lens-button" }, "Add"),
    this.field.problem, // under the whole row, since the field itself is narrow
    this.chips,
  );
  showAll = el("label", { class: "lens-show-all" }, this.allSwitch, this.allWords);

  /** @param {Context} app */
  constructor(app) {
    this.app = app;
  }

  /** @param {ExactFigures} figures */
  load({ menu, added, problems, showsAll, policies }) {
    this.menu = [...menu, TYPED];
    this.added = added.map(({ name }) => name);
    const kept = this.kindSelect.options.length ? this.chosenKind : undefined;
    const options = this.menu.map(({ kind, label }) => [kind, label]);
    setOptions(this.kindSelect, options, (kept ?? this.menu[0]).kind);
    this.showField();
    this.field.complain(problems.join(" "));
    this.allSwitch.checked = showsAll;
    fill(this.allWords, ` Show all ${policies.length}`);
    fill(
      this.chips,
      added.map(({ name, label }) => this.chip(name, label)),
    );
  }

  get chosenKind() {
    return this.menu.find(({ kind }) => kind === this.kindSelect.value);
  }

  /** Labels the field for the kind of policy that is chosen, or hides it if that needs none. */
  showField() {
    const { field, chosenKind } = this;
    const isTyped = chosenKind === TYPED;
    fill(field.label, chosenKind?.asks_for);
    field.node.hidden = !chosenKind?.asks_for;
    field.node.classList.toggle("lens-names", isTyped);
    field.input.inputMode = isTyped ? "text" : "numeric";
    field.input.placeholder = isTyped ? "such as tree:11, cutoff:0.2" : "";
    field.complain("");
  }

  /**
   * Makes the button that removes an added policy.
   * @param {string} name
   * @param {string} label
   */
  chip(name, label) {
    const remove = () => {
      const { policy } = this.app.router.address;
      const others = this.added.filter((other) => other !== name);
      this.go(others, { policy: policy === name ? undefined : policy });
      this.kindSelect.focus();
    };
    return button(`${label} ✕`, remove, { class: "lens-chip", "aria-label": `Remove ${label}` });
  }

  /**
   * Adds what the form says, and picks it. If that is wrong, the field keeps it and says why.
   * @param {Event} event
   */
  add(event) {
    event.preventDefault();
    const { server, router } = this.app;
    const { more = "" } = router.address;
    const entry = { kind: this.kindSelect.value, text: this.field.text };
    return this.app.attempt(async () => {
      const scope = scopeOf(router.address);
      const { names, problem } = await server.read("name_policies", { scope, more, ...entry });
      this.field.complain(problem);
      if (problem) {
        this.field.input.focus();
      } else {
        this.go([...this.added, ...names], { policy: names.at(-1), at: undefined });
      }
    });
  }

  /**
   * Puts the added policies into the address.
   * @param {string[]} names
   * @param {Partial<Address>} otherChanges
   */
  go(names, otherChanges = {}) {
    const entries = new Set(this.allSwitch.checked ? [ALL, ...names] : names);
    this.app.router.go({ more: [...entries].join(","), ...otherChanges });
  }
}
