// A labelled input with a place for what is wrong with it.

import { box, el, fill } from "../common/dom.js";

/** @import { Attributes } from "../common/dom.js" */

export class CheckedField {
  /**
   * @param {string} id
   * @param {string} label
   * @param {Attributes} attributes
   */
  constructor(id, label, attributes = {}) {
    this.label = el("label", { for: id }, label);
    this.problem = el("p", { id: `${id}-problem`, class: "lens-field-problem", role: "alert" });
    this.input = el("input", {
      id,
      type: "text",
      spellcheck: "false",
      autocomplete: "off",
      "aria-describedby": this.problem.id,
      oninput: () => this.complain(""),
      ...attributes,
    });
    this.node = box("field", this.label, this.input, this.problem);
  }

  get text() {
    return this.input.value.trim();
  }

  /**
   * Says what is wrong with the field, or clears that if the message is empty.
   * @param {string} message
   */
  complain(message) {
    fill(this.problem, message);
    this.input.ariaInvalid = message ? "true" : null;
  }
}
