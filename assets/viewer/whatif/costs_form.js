// Choosing the costs that speeds rest on: a preset, labelled fields, or the typed form.

import { setOptions } from "../common/controls.js";
import { box, el, fill, remark } from "../common/dom.js";
import { term } from "../common/terms.js";
import { CheckedField } from "./checked_field.js";
import { TimeFields } from "./time_fields.js";

/** @import { Context } from "../app/context.js" */

const OWN = "(own)";
const TYPED = "(typed)";
const EDITORS = [
  [OWN, "My own times…"],
  [TYPED, "Typed, as on the command line…"],
];
const WITHOUT_COSTS = "Choose what a step takes, to see which way of drafting is fastest.";
const ABOUT_OWN =
  "Give the milliseconds of one pass on your server, at its usual load. Passes of other sizes " +
  "are taken to lie on a straight line between these.";

/** @param {number} time */
function ms(time) {
  return `${time.toLocaleString("en", { maximumSignificantDigits: 3 })} ms`;
}

/**
 * Returns the sentence that gives the times of a plain step and of a step like the run's.
 * @param {StepTimes} times
 * @param {number} runsWidth
 */
function timesInWords({ target, drafter }, runsWidth) {
  const [, plain] = target[0];
  const [width, time] = target.find(([tokens]) => tokens >= runsWidth) ?? target[target.length - 1];
  const ofTarget = `The target takes ${ms(plain)} for 1 token and ${ms(time)} for ${width}`;
  return drafter === null ? `${ofTarget}.` : `${ofTarget}, and the drafter ${ms(drafter)}.`;
}

export class CostsForm {
  /** Names what the fields were last filled from. While that stays, so does what is being typed. */
  filledFrom = "";
  /** @type {TimeFields | null} */
  times = null;
  note = remark();
  fieldsBox = box("time-fields");

  /**
   * @param {Context} app
   * @param {string} id The start of its fields' ids.
   * @param {HTMLElement | false} [measureButton]
   */
  constructor(app, id, measureButton = false) {
    this.app = app;
    this.id = id;
    this.select = el("select", { id, onchange: () => this.choose() });
    this.typed = new CheckedField(`${id}-typed`, "Milliseconds by tokens, and the drafter's", {
      placeholder: "such as 1=12, 8=14, 32=21, draft=2",
    });
    /** The choice and its note. */
    this.node = box(
      "costs-choice",
      el("label", { for: id }, term("costs", "Costs")),
      box("toolbar", this.select, measureButton),
      this.note,
    );
    this.ownForm = this.makeForm(() => this.applyOwn(), remark(ABOUT_OWN), this.fieldsBox);
    this.typedForm = this.makeForm(() => this.applyTyped(), this.typed.node);
    /** The fields, which need more width than the choice. */
    this.editors = [this.ownForm, this.typedForm];
  }

  /**
   * @param {() => unknown} apply
   * @param {HTMLElement[]} children
   */
  makeForm(apply, ...children) {
    /** @param {Event} event */
    function onsubmit(event) {
      event.preventDefault();
      apply();
    }
    const submit = el("button", { class: "lens-button lens-primary" }, "Apply");
    return el("form", { class: "lens-costs-editor", hidden: true, onsubmit }, children, submit);
  }

  /**
   * Shows the costs that the address holds.
   * @param {CostChoices} choices
   * @param {number[]} widths The tokens that the run verifies in a pass, and then other widths.
   */
  load(choices, widths) {
    const { options, chosen, source, times, problem } = choices;
    const { costs = "", run, log } = this.app.router.address;
    const filledFrom = JSON.stringify([run, log, costs, widths[0]]);
    if (filledFrom === this.filledFrom) {
      return;
    }
    this.filledFrom = filledFrom;
    const isOwn = chosen === null;
    const editor = problem || this.select.value === TYPED ? TYPED : OWN;
    setOptions(this.select, [...options, ...EDITORS], chosen ?? editor);
    fill(this.note, times ? `${timesInWords(times, widths[0])} ${source}` : WITHOUT_COSTS);
    // A look at a preset does not wipe the user's own times.
    if (isOwn || this.times?.runsWidth !== widths[0]) {
      this.times = new TimeFields(this.id, widths, isOwn ? times : null);
      fill(
        this.fieldsBox,
        this.times.fields.map((field) => field.node),
      );
    }
    if (isOwn) {
      this.typed.input.value = costs;
    }
    this.typed.complain(problem);
    this.showEditor();
  }

  showEditor() {
    this.ownForm.hidden = this.select.value !== OWN;
    this.typedForm.hidden = this.select.value !== TYPED;
  }

  choose() {
    this.showEditor();
    const { value } = this.select;
    if (value !== OWN && value !== TYPED) {
      this.app.router.go({ costs: value });
    }
  }

  applyOwn() {
    const wrongField = this.times?.check();
    if (wrongField) {
      wrongField.input.focus();
    } else {
      this.app.router.go({ costs: this.times?.typed() });
    }
  }

  /** Applies the typed costs. If they cannot be read, the figures stay as they were. */
  applyTyped() {
    const { server, router } = this.app;
    const costs = this.typed.text;
    return this.app.attempt(async () => {
      const { problem } = await server.read("cost_choices", { costs });
      this.typed.complain(problem);
      if (!problem) {
        router.go({ costs });
      }
    });
  }
}
