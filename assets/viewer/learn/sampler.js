// Rejection sampling on a slot's recorded p and q: one draw as a story, and then many.

import { button } from "../common/controls.js";
import { box, el, fill } from "../common/dom.js";
import { percent, range, sum } from "../common/numbers.js";
import { lastWords, onOneLine, passage } from "./passage.js";
import { drawOnce } from "./rejection.js";
import { samplerChart } from "./sampler_chart.js";

/** @import { Slide } from "./lesson.js" */
/** @import { Draw } from "./rejection.js" */
/** @import { Extras } from "./sampler_chart.js" */

/** So many characters of the answer so far are shown. */
const CONTEXT_LENGTH = 60;
const DRAW_COUNTS = [100, 10000];
/** A roll that is nearer than this to the acceptance probability looks like a tie once rounded. */
const CLEAR_MARGIN = 0.02;

/**
 * Returns whether a draw can be followed in the chart and in the words.
 * @param {Lesson["draws"]} slot
 * @param {Draw} draw
 */
function isEasyToFollow({ p, q, shown }, { drafted, result, roll }) {
  const hasOwnBars = drafted < shown && result < shown;
  return hasOwnBars && p[drafted] > 0 && Math.abs(roll - p[drafted] / q[drafted]) > CLEAR_MARGIN;
}

/**
 * Returns an accepted and a rejected draw. They are real ones, made again until they are easy to
 * follow.
 * @param {Lesson["draws"]} slot
 */
function drawStories(slot) {
  /** @type {Record<string, Draw>} */
  const stories = {};
  while (!stories.accepted || !stories.rejected) {
    const draw = drawOnce(slot.p, slot.q);
    if (isEasyToFollow(slot, draw)) {
      stories[draw.accepted ? "accepted" : "rejected"] ??= draw;
    }
  }
  return stories;
}

/**
 * Returns the words that say why a draft was accepted or rejected.
 * @param {string} draft In quotation marks.
 * @param {number} chance Of its being accepted.
 * @param {Draw} draw
 */
function judgementWords(draft, chance, { roll, accepted }) {
  if (chance === 1) {
    return (
      `The target likes ${draft} at least as much as the drafter does, ` +
      "so it is always accepted."
    );
  }
  const outcome = accepted ? "under that: accepted" : "over that: rejected";
  return (
    `The drafter offers ${draft} too often, so it is accepted with the chance p ÷ q, ` +
    `${percent(chance)}. A roll from 0 to 100 gives ${Math.floor(100 * roll)}, which is ${outcome}.`
  );
}

/**
 * Writes the total variation distance between two distributions as a percentage.
 * @param {number[]} first
 * @param {number[]} second
 */
function distance(first, second) {
  const gaps = first.map((share, index) => Math.abs(share - second[index]));
  return `${(100 * (sum(gaps) / 2)).toFixed(1)}%`;
}

export class SamplerScene {
  chart = box("columns");
  story = el("ol", { class: "lens-story" });

  /**
   * @param {Lesson["draws"]} slot
   * @param {Slide} slide
   */
  constructor(slot, slide) {
    this.slot = slot;
    this.slide = slide;
    /** The draws that the beats tell of. */
    this.stories = drawStories(slot);
    const drawOne = () => this.tell(drawOnce(slot.p, slot.q), "replaced");
    const buttons = box(
      "toolbar",
      button("Draw one", drawOne, { repeats: true }),
      DRAW_COUNTS.map((count) =>
        button(`Draw ${count.toLocaleString("en")}`, () => this.drawMany(count), { repeats: true }),
      ),
    );
    this.node = box(
      "sampler",
      passage(["Answer so far", lastWords(onOneLine(slot.before), CONTEXT_LENGTH)]),
      box("sampling", this.chart, box("beside", this.story, buttons)),
    );
  }

  /** @param {Beat} beat */
  show({ stage, story, count }) {
    if (count) {
      this.drawMany(count);
    } else if (story) {
      this.tell(this.stories[story], stage);
    } else {
      this.display([["Each draw", "a token is drafted, then accepted or replaced."]]);
    }
  }

  /**
   * Tells the story of one draw.
   * @param {Draw} draw
   * @param {string} stage How far to tell it: "drafted", "judged" or "replaced".
   */
  tell(draw, stage) {
    const { drafted, accepted, result } = draw;
    const { p, q, tokens } = this.slot;
    const draft = `“${tokens[drafted]}”`;
    const lines = [["Drafted", draft]];
    if (stage === "drafted") {
      this.slide.say(
        "The drafter draws a token by its own chances, the grey bars. This time it drafts " +
          `${draft}, which has q = ${percent(q[drafted])} and p = ${percent(p[drafted])}.`,
      );
      this.display(lines, { marked: drafted });
      return;
    }

    const chance = Math.min(1, p[drafted] / q[drafted]);
    const outcomeChance = accepted ? chance : 1 - chance;
    lines.push([accepted ? "Accepted" : "Rejected", `with a ${percent(outcomeChance)} chance`]);
    if (stage === "judged" || accepted) {
      this.slide.say(judgementWords(draft, chance, draw));
      this.display(lines, { marked: drafted });
      return;
    }

    const replacement = result < tokens.length ? `“${tokens[result]}”` : "another token";
    lines.push(["Replaced", `by ${replacement}`]);
    this.slide.say(
      "A rejected draft is replaced by a token that the drafter offers too seldom: the striped " +
        `parts, where p stands above q. This draw gives ${replacement}.`,
    );
    this.display(lines, { marked: result, showsResidual: true });
  }

  /**
   * Makes many draws, and shows how near their results come to p.
   * @param {number} count
   */
  drawMany(count) {
    const { p, q } = this.slot;
    const draws = range(count).map(() => drawOnce(p, q));
    const results = p.map(
      (_, token) => draws.filter((draw) => draw.result === token).length / count,
    );
    const acceptedShare = draws.filter((draw) => draw.accepted).length / count;
    this.slide.say(
      `The blue bars are the results of ${count.toLocaleString("en")} new draws. The more draws, ` +
        "the closer they come to the target's p, whatever the drafter's q. A poor drafter costs " +
        "speed, and never changes the text's chances.",
    );
    const lines = [
      ["Accepted", `${percent(acceptedShare)} of the drafts`],
      ["Results", `differ from p by ${distance(results, p)}`],
      ["Drafts", `differ from p by ${distance(q, p)}`],
    ];
    this.display(lines, { results });
  }

  /**
   * Puts the chart and the lines beside it on the page.
   * @param {string[][]} lines Each a name and its text.
   * @param {Extras} extras
   */
  display(lines, extras = {}) {
    const items = lines.map(([name, text]) =>
      el("li", {}, el("b", {}, name), el("span", {}, text)),
    );
    fill(this.story, items);
    fill(this.chart, samplerChart(this.slot, extras));
  }
}
