// The chips and the search, which make the arrows go through only some steps.

import { button } from "../common/controls.js";
import { box, el, fill } from "../common/dom.js";
import { CAUSES } from "../common/palette.js";
import { emptyOutline, search } from "./outline.js";

/**
 * The kinds of step that get a chip, in order, and what each means. "stopped" has none, since it is
 * only ever the last step.
 * @type {Record<string, string>}
 */
const MEANINGS = {
  "all accepted": "Every draft was accepted",
  penalized: "A presence, frequency or repetition penalty turned the target from the draft",
  "lost the draw": "The draft was possible, but lost the min(1, p / q) draw",
  overruled: "The wanted token was the unary top 1, but the transition scores favoured another",
  "not picked": "The wanted token was another candidate",
  "not a candidate": "The drafter missed the wanted token",
  rejected: "The trace holds too little to say why",
  plain: "Nothing was drafted",
  rescue: "A pick other than the unary top 1 was accepted",
};

/**
 * Returns the steps of each kind that gets a chip.
 * @param {Outline} outline
 */
function stepsByKind({ causes, sources }) {
  /** @type {Map<string, number[]>} */
  const groups = new Map(Object.keys(MEANINGS).map((kind) => [kind, []]));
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
    placeholder: "Find text",
    "aria-label": "Find text",
  });
  outline = emptyOutline();
  /** @type {number | null} */
  worstStep = null;
  /** @type {Filter | null} */
  active = null;

  /**
   * @param {object} listeners
   * @param {() => void} listeners.onChange Another filter is active, or none.
   * @param {(index: number) => void} listeners.onPick A chip leads to one step.
   * @param {() => void} listeners.onLeave The search gives up the focus.
   */
  constructor({ onChange, onPick, onLeave }) {
    this.onChange = onChange;
    this.onPick = onPick;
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

  /**
   * Shows the chips of a trace.
   * @param {Outline} outline
   * @param {number | null} worstStep
   */
  load(outline, worstStep) {
    this.outline = outline;
    this.worstStep = worstStep;
    this.draw();
  }

  draw() {
    const { active, worstStep } = this;
    const groups = stepsByKind(this.outline);
    const chips = [];
    for (const [name, steps] of groups) {
      if (steps.length) {
        const title = `${MEANINGS[name]}. Click to go through these steps.`;
        chips.push(this.chip({ name, steps }, title, CAUSES[name]?.colour));
      }
    }
    if (worstStep !== null) {
      const title = "The step that left the most tokens in its lattice (W)";
      chips.push(button("worst step", () => this.onPick(worstStep), { class: "lens-chip", title }));
    }
    if (active && !groups.has(active.name)) {
      chips.push(this.chip(active, "Click to go through all steps again"));
    }
    fill(this.chips, chips);
  }

  /**
   * Makes the chip that turns a filter on and off.
   * @param {Filter} filter
   * @param {string} title
   * @param {string} [colour] Of its dot.
   */
  chip(filter, title, colour) {
    const isActive = this.active?.name === filter.name;
    const attributes = {
      type: "button",
      class: colour ? "lens-chip lens-dot" : "lens-chip",
      title,
      style: colour ? `--colour:${colour}` : null,
      "data-key": filter.name,
      "aria-pressed": isActive,
      onclick: () => this.set(isActive ? null : filter),
    };
    const count = el("b", {}, filter.steps.length || "no match");
    return el("button", attributes, `${filter.name} `, count);
  }
}
