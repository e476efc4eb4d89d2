// The runs beside the prompt, each with what tells it from the others.

import { el, fill, remark } from "../common/dom.js";
import { counted, fixed } from "../common/numbers.js";

const SHOWN = 50;

export class History {
  node = el("aside", { class: "lens-history", "aria-label": "History", tabindex: -1 });

  /** @param {import("./context.js").Context} app */
  constructor(app) {
    this.app = app;
  }

  draw() {
    const { router, runs } = this.app;
    if (!runs) return;
    /** @param {RunEntry} run */
    const item = ({ id, name, traces, length, differs, notice, created }) => {
      const words = [traces > 1 && counted(traces, "prompt"), ...differs]
        .filter(Boolean)
        .join(" · ");
      const title = [
        name,
        notice,
        words,
        length && `${fixed(length)} tokens a step`,
        created && new Date(created).toLocaleString(),
      ]
        .filter(Boolean)
        .join("\n");
      const attributes = {
        title,
        "data-key": id,
        "aria-current": id === router.address.run ? "true" : null,
      };
      return el(
        "li",
        {},
        router.link(
          { view: "inspect", run: id },
          attributes,
          el("span", {}, name),
          length !== null && el("b", {}, fixed(length, 1)),
          words && el("small", {}, words),
        ),
      );
    };
    const group = (/** @type {string} */ title, /** @type {RunEntry[]} */ entries) => [
      el("h3", {}, title),
      el("ul", {}, entries.slice(0, SHOWN).map(item)),
    ];
    fill(
      this.node,
      runs.given.length > 0 && group("Opened at the start", runs.given),
      group("History", runs.saved),
      !runs.saved.length && remark("Your runs will be listed here."),
      Math.max(runs.saved.length, runs.given.length) > SHOWN &&
        router.link({ view: "runs" }, { class: "lens-link" }, "All runs"),
      group("Examples", runs.examples),
    );
  }
}
