// The exercise in which the class guesses the accept point. A round holds only its own step.

import { box, button, el, fill } from "../common/dom.js";
import { range } from "../common/numbers.js";
import { ending, passage, runOn } from "./passage.js";

export class GuessScene {
  node = box("guessing");
  /** Each round's vote; null if it was revealed without one. Only the first counts. @type {Map<number, number | null>} */ votes =
    new Map();
  /** The round that can be voted on, if one is on screen. @type {number | null} */ open = null;

  /** @param {Lesson["rounds"]} rounds @param {import("./lesson.js").Slide} slide */
  constructor(rounds, slide) {
    this.rounds = rounds;
    this.slide = slide;
  }

  /** @param {Beat} beat */
  show({ stage, round = 0 }) {
    const { question, before, drafts, accepted, wanted } = this.rounds[round];
    const told = stage === "tell";
    this.open = told ? null : round;
    if (told && !this.votes.has(round)) this.votes.set(round, null);
    const fate = (/** @type {number} */ slot) =>
      !told ? "picked" : slot < accepted ? "accepted" : slot === accepted ? "rejected" : "mask";
    const chips = drafts.map((token, slot) =>
      el(
        "li",
        {},
        el("span", { class: "lens-faint" }, slot + 1),
        el("span", { class: `lens-is-token lens-is-${fate(slot)}` }, token),
      ),
    );
    const vote = this.votes.get(round);
    const choices = range(drafts.length + 1).map((count) =>
      button(`${count}`, () => this.digit(count), {
        "aria-label": `${count} accepted`,
        "aria-pressed": count === vote,
        "aria-disabled": told && count !== accepted,
        "data-right": told && count === accepted,
      }),
    );
    fill(
      this.node,
      passage(
        [`Question ${round + 1} of ${this.rounds.length}`, question],
        ["Answer so far", ending(runOn(before), 130)],
      ),
      el("ol", { class: "lens-drafts" }, chips),
      box("votes", choices),
      el("p", { class: "lens-faint lens-score" }, this.score()),
    );
    if (!told) return;
    const guess = vote == null ? "" : vote === accepted ? "Right! " : `You guessed ${vote}. `;
    const end =
      accepted < drafts.length
        ? `It wanted “${wanted}” in place of “${drafts[accepted]}”, so the drafts from there on are dropped.`
        : `Then it added “${wanted}”, from the same pass.`;
    this.slide.say(
      `${guess}The target accepted ${accepted} of the ${drafts.length} drafts. ${end}`,
    );
  }

  score() {
    const cast = [...this.votes].filter(([, vote]) => vote !== null);
    return cast.length
      ? `Your guesses: ${cast.filter(([round, vote]) => vote === this.rounds[round].accepted).length} right of ${cast.length}`
      : "";
  }

  /** @param {number} count */
  digit(count) {
    const round = this.open;
    if (round === null || count > this.rounds[round].drafts.length) return;
    if (!this.votes.has(round)) this.votes.set(round, count);
    this.slide.next();
  }
}
