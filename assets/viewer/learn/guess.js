// The lesson's exercise, in which the class guesses the accept point. A round holds only its step.

import { box, el, fill } from "../common/dom.js";
import { GuessingGame } from "../common/guessing.js";
import { lastWords, onOneLine, passage } from "./passage.js";

/** @import { Slide } from "./lesson.js" */

/** @typedef {Lesson["rounds"][number]} LessonRound */

/** So many characters of the answer so far are shown. */
const CONTEXT_LENGTH = 130;

/**
 * Returns in words the token that the target itself added in a round.
 * @param {LessonRound} round
 */
function wantedWords({ drafts, accepted, wanted }) {
  if (accepted === drafts.length) {
    return `Then it added “${wanted}”, from the same pass.`;
  }
  const rejection = `In slot ${accepted} it wanted “${wanted}” in place of “${drafts[accepted]}”`;
  if (accepted === drafts.length - 1) {
    return `${rejection}.`;
  }
  return `${rejection}, so the later drafts are thrown away.`;
}

/**
 * Returns the sentences that explain the marks in some texts.
 * @param {string[]} texts
 */
function markWords(texts) {
  const sentences = [];
  if (texts.some((text) => text.includes("↵"))) {
    sentences.push("↵ is a new line.");
  }
  if (texts.some((text) => text.includes("␣"))) {
    sentences.push("␣ is a space.");
  }
  return sentences;
}

export class GuessScene {
  text = el("div");

  /**
   * @param {LessonRound[]} rounds
   * @param {Slide} slide
   */
  constructor(rounds, slide) {
    this.rounds = rounds;
    this.slide = slide;
    this.game = new GuessingGame("guesses in the lesson", {
      goToAnswer: slide.next,
      goToFirstRound: slide.restartChapter,
    });
    this.game.node.toggleAttribute("data-subject", true);
    this.node = box("guessing", this.text, this.game.node);
  }

  /**
   * Shows a round: to be voted on, or with its answer told.
   * @param {Beat} beat
   */
  show({ stage, round: number = 0 }) {
    const round = { ...this.rounds[number], number };
    const context = lastWords(onOneLine(round.before), CONTEXT_LENGTH);
    const anchor = onOneLine(round.anchor);
    fill(
      this.text,
      passage(
        [`Question ${number + 1} of ${this.rounds.length}`, round.question],
        ["Answer so far", [context, el("b", {}, anchor), " …"]],
      ),
    );
    if (stage === "tell") {
      const { guess, answer } = this.game.tell(round);
      this.slide.say(`${guess} ${answer} ${wantedWords(round)}`);
    } else {
      const marks = markWords([context, anchor, ...round.drafts]);
      this.slide.say([this.game.ask(round), ...marks].join(" "));
    }
  }
}
