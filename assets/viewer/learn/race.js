// Plain against speculative decoding on one answer, at their recorded speeds.

import { box, el, fill } from "../common/dom.js";
import { fixed } from "../common/numbers.js";
import { passage } from "./passage.js";

const SLOWER = 4;

class Lane {
  clock = el("span");
  bar = el("i");

  /** @param {Lesson["race"]["lanes"][number]} lane */
  constructor({ name, first, steps }) {
    this.steps = steps;
    // All the text is there from the start, unseen, so that no line moves.
    this.spans = steps.map(({ texts, accepted }) =>
      el(
        "span",
        {},
        texts.map((text, slot) =>
          el("span", { class: slot < accepted ? "lens-draft" : null }, text),
        ),
      ),
    );
    this.node = box(
      "lane",
      box("row", el("b", {}, name), this.clock),
      el("span", { class: "lens-meter" }, this.bar),
      el("p", {}, first, this.spans),
    );
  }

  /** Whether it has finished. @param {number} seconds */
  draw(seconds) {
    const { steps, spans } = this;
    const done = steps.filter(({ at }) => at <= seconds).length;
    spans.forEach((span, index) => (span.style.visibility = index < done ? "" : "hidden"));
    fill(
      this.clock,
      `${done === 1 ? "1 pass" : `${done} passes`} · ${fixed(Math.min(seconds, steps[steps.length - 1].at), 1)} s`,
    );
    this.bar.style.width = `${(100 * done) / steps.length}%`;
    this.node.classList.toggle("lens-finished", done === steps.length);
    return done === steps.length;
  }
}

export class RaceScene {
  frame = 0;

  /** @param {Lesson["race"]} race */
  constructor({ question, lanes }) {
    this.lanes = lanes.map((lane) => new Lane(lane));
    this.node = box(
      "race",
      passage(["Question", question]),
      box(
        "lanes",
        this.lanes.map((lane) => lane.node),
      ),
    );
  }

  /** @param {Beat} beat */
  show({ stage }) {
    this.leave();
    const started = performance.now();
    const advance = () => {
      const seconds = (performance.now() - started) / 1000 / (stage === "slow" ? SLOWER : 1);
      if (this.lanes.map((lane) => lane.draw(seconds)).includes(false))
        this.frame = requestAnimationFrame(advance);
    };
    advance();
  }

  leave() {
    cancelAnimationFrame(this.frame);
  }
}
