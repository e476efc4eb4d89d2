// Plain against speculative decoding on one answer, at their recorded speeds.

import { box, el, fill } from "../common/dom.js";
import { fixed } from "../common/numbers.js";
import { passage } from "./passage.js";

/** The slow race takes so many times as long. */
const SLOWDOWN = 4;

class Lane {
  clock = el("span");

  /** @param {Lesson["race"]["lanes"][number]} lane */
  constructor({ name, first, steps }) {
    this.steps = steps;
    // All the text is there from the start, unseen, so that no line moves.
    this.spans = steps.map(({ texts, accepted }) => {
      const tokens = texts.map((text, slot) =>
        el("span", { class: slot < accepted ? "lens-draft" : null }, text),
      );
      return el("span", {}, tokens);
    });
    // A mark for each pass, as long as the tokens that it gave.
    this.marks = steps.map(({ texts }) => el("i", { style: `flex-grow: ${texts.length}` }));
    this.text = el("p", {}, first, this.spans);
    this.node = box(
      "lane",
      box("row", el("b", {}, name), this.clock),
      box("passes", this.marks),
      this.text,
    );
  }

  /**
   * Shows the lane as it was after so many seconds, and returns whether it has finished.
   * @param {number} seconds
   */
  draw(seconds) {
    const { steps } = this;
    const doneCount = steps.filter((step) => step.at <= seconds).length;
    const hasFinished = doneCount === steps.length;
    this.spans.forEach((span, index) => {
      span.style.visibility = index < doneCount ? "" : "hidden";
      this.marks[index].classList.toggle("lens-done", index < doneCount);
    });
    this.followText(this.spans[doneCount - 1]);
    const passes = doneCount === 1 ? "1 pass" : `${doneCount} passes`;
    const time = Math.min(seconds, steps[steps.length - 1].at);
    fill(this.clock, `${passes} · ${fixed(time, 1)} s`);
    this.node.classList.toggle("lens-finished", hasFinished);
    return hasFinished;
  }

  /**
   * Keeps the newest words in view on a phone, where a lane shows only a few lines.
   * @param {HTMLElement | undefined} newest
   */
  followText(newest) {
    const lineHeight = parseFloat(getComputedStyle(this.text).lineHeight);
    const bottom = newest ? newest.offsetTop + newest.offsetHeight : 0;
    this.text.scrollTop = Math.round((bottom - this.text.clientHeight) / lineHeight) * lineHeight;
  }
}

export class RaceScene {
  frameRequest = 0;

  /** @param {Lesson["race"]} race */
  constructor({ question, lanes }) {
    this.lanes = lanes.map((lane) => new Lane(lane));
    const laneNodes = this.lanes.map((lane) => lane.node);
    this.node = box(
      "race",
      passage(["Question", question]),
      el("div", { class: "lens-lanes", "data-subject": "" }, laneNodes),
    );
  }

  /**
   * Starts the race.
   * @param {Beat} beat
   */
  show({ stage }) {
    this.leave();
    this.animate(performance.now(), stage === "slow" ? SLOWDOWN : 1);
  }

  /**
   * Draws the lanes, now and at every frame until all have finished.
   * @param {number} startMs
   * @param {number} slowdown
   */
  animate(startMs, slowdown) {
    const seconds = (performance.now() - startMs) / 1000 / slowdown;
    const finished = this.lanes.map((lane) => lane.draw(seconds));
    if (finished.includes(false)) {
      this.frameRequest = requestAnimationFrame(() => this.animate(startMs, slowdown));
    }
  }

  /** Stops the race. */
  leave() {
    cancelAnimationFrame(this.frameRequest);
  }
}
