// The chips and the search, which make the arrows go through only some steps.

import { box, button, el, fill } from "../common/dom.js";
import { CAUSES } from "../common/palette.js";
import { emptyOutline, search } from "./outline.js";

export class Filters {
  chips = box("chips");
  query = el("input", {
    class: "lens-search",
    type: "search",
    placeholder: "Find text",
    "aria-label": "Find text",
  });
  outline = emptyOutline();
  /** @type {number | null} */ worst = null;
  /** @type {Filter | null} */ active = null;

  /** @param {() => void} onChange @param {(index: number) => void} select @param {() => void} leave Takes the focus from the search. */
  constructor(onChange, select, leave) {
    this.onChange = onChange;
    this.select = select;
    this.query.oninput = () => this.query.value || this.set(null);
    this.query.onkeydown = (event) => {
      const text = this.query.value;
      if (event.key === "Enter" && text)
        this.set({ name: `“${text}”`, steps: search(this.outline, text) });
      if (event.key !== "Escape") return;
      event.preventDefault(); // the matches stay, for the arrows to go through
      leave();
    };
  }

  /** @param {Filter | null} filter */
  set(filter) {
    this.active = filter;
    this.draw();
    this.onChange();
  }

  /** @param {Outline} outline @param {number | null} worst */
  load(outline, worst) {
    Object.assign(this, { outline, worst });
    this.draw();
  }

  draw() {
    const { active, outline, worst } = this;
    /** @type {Map<string, number[]>} */
    const groups = new Map(Object.keys(CAUSES).map((cause) => [cause, []]));
    outline.causes.forEach((cause, index) => groups.get(cause)?.push(index));
    groups.delete("stopped"); // it is only ever the last step
    groups.set(
      "rescue",
      outline.sources.flatMap((sources, index) => (sources.includes("r") ? index : [])),
    );
    /** @param {Filter} filter @param {string} title @param {string} [colour] */
    const chip = (filter, title, colour) =>
      el(
        "button",
        {
          type: "button",
          class: colour ? "lens-chip lens-dot" : "lens-chip",
          title,
          style: colour && `--colour:${colour}`,
          "data-key": filter.name,
          "aria-pressed": active?.name === filter.name,
          onclick: () => this.set(active?.name === filter.name ? null : filter),
        },
        `${filter.name} `,
        el("b", {}, filter.steps.length || "no match"),
      );
    fill(
      this.chips,
      [...groups]
        .filter(([, steps]) => steps.length)
        .map(([name, steps]) =>
          chip(
            { name, steps },
            `${CAUSES[name]?.meaning ?? "A pick other than the unary top 1 was accepted"}. Click to go through these steps.`,
            CAUSES[name]?.colour,
          ),
        ),
      worst !== null &&
        button("worst step", () => this.select(worst), {
          class: "lens-chip",
          title: "The step that left the most tokens in its lattice (W)",
        }),
      active && !groups.has(active.name) && chip(active, "Click to go through all steps again"),
    );
  }
}
