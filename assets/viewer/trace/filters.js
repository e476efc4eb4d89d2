// The chips and the search, which make the arrows go through only some steps.

import { box, el, fill } from "../common/dom.js";
import { CAUSES } from "../common/palette.js";
import { explaining } from "../common/terms.js";
import { emptyOutline, search } from "./outline.js";

/** @import { Attributes } from "../common/dom.js" */

/** The kinds of step that get a chip, in order. "stopped" has none: only a last step can be it. */
const KINDS = [...Object.keys(CAUSES).filter((cause) => cause !== "stopped"), "rescue"];

/**
 * Returns the steps of each kind that gets a chip.
 * @param {Outline} outline
 */
function stepsByKind({ causes, sources }) {
  /** @type {Map<string, number[]>} */
  const groups = new Map(KINDS.map((kind) => [kind, []]));
  causes.forEach((cause, index) => {
    groups.get(cause)?.push(index);
    if (sources[index].includes("r")) {
      groups.get("rescue")?.push(index);
    }
  });
  return groups;
}

export class Filters {
  chips = box("chips");
  query = el("input", {
    class: "lens-search",
    type: "search",
    placeholder: "Find",
    "aria-label": "Find text",
  });
  outline = emptyOutline();
  /** @type {Filter | null} */
  active = null;

  /**
   * @param {object} listeners
   * @param {() => void} listeners.onChange Another filter is active, or none.
   * @param {() => void} listeners.onLeave The search gives up the focus.
   */
  constructor({ onChange, onLeave }) {
    this.onChange = onChange;
    this.query.oninput = () => {
      if (!this.query.value) {
        this.set(null);
      }
    };
    this.query.onkeydown = (event) => {
      const text = this.query.value;
      if (event.key === "Enter" && text) {
        this.set({ name: `“${text}”`, steps: search(this.outline, text) });
      } else if (event.key === "Escape") {
        event.preventDefault(); // the matches stay, for the arrows to go through
        onLeave();
      }
    };
  }

  /** The steps that the arrows go through, or undefined if they go through all. */
  get onlySteps() {
    const steps = this.active?.steps;
    return steps?.length ? steps : undefined;
  }

  /**
   * Makes a filter the active one.
   * @param {Filter | null} filter
   */
  set(filter) {
    this.active = filter;
    this.draw();
    this.onChange();
  }

  /** Ends any filter and any search. */
  clear() {
    this.query.value = "";
    this.set(null);
  }

  /**
   * Shows the chips of a trace.
   * @param {Outline} outline
   */
  load(outline) {
    this.outline = outline;
    this.draw();
  }

  draw() {
    const { active } = this;
    const groups = stepsByKind(this.outline);
    const chips = [];
    for (const [name, steps] of groups) {
      if (steps.length) {
        chips.push(this.chip({ name, steps }, explaining(name), CAUSES[name]?.colour));
      }
    }
    if (active && !groups.has(active.name)) {
      chips.push(this.chip(active, { title: "Click to go through all steps again" }));
    }
    fill(this.chips, chips);
  }

  /**
   * Makes the chip that turns a filter on and off.
   * @param {Filter} filter
   * @param {Attributes} explanation What makes it say what it means.
   * @param {string} [colour] Of its dot.
   */
  chip(filter, explanation, colour) {
    const isActive = this.active?.name === filter.name;
    const attributes = {
      ...explanation,
      type: "button",
      class: colour ? "lens-chip lens-dot" : "lens-chip",
      style: colour ? `--colour:${colour}` : null,
      "data-key": filter.name,
      "aria-pressed": isActive,
      onclick: () => this.set(isActive ? null : filter),
    };
    const count = el("b", {}, filter.steps.length || "no match");
    return el("button", attributes, `${filter.name} `, count);
  }
}
