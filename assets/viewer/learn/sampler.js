// Rejection sampling on a slot's recorded p and q: one draw as a story, and then many.

import { box, button, el, fill } from "../common/dom.js";
import { percent, range, sum } from "../common/numbers.js";
import { ending, passage, runOn } from "./passage.js";
import { drawOnce, residual } from "./rejection.js";

export class SamplerScene {
  chart = box("columns");
  story = el("ol", { class: "lens-story" });
  /** The draws that the beats tell of. @type {Record<string, import("./rejection.js").Draw>} */ stories =
    {};

  /** @param {Lesson["draws"]} slot @param {import("./lesson.js").Slide} slide */
  constructor(slot, slide) {
    this.slot = slot;
    this.slide = slide;
    const { p, q, shown, before } = slot;
    const one = () => this.tell(drawOnce(p, q), "replaced");
    const buttons = box(
      "toolbar",
      button("Draw one", one, { repeats: true }),
      [100, 10000].map((count) =>
        button(`Draw ${count.toLocaleString("en")}`, () => this.many(count), { repeats: true }),
      ),
    );
    this.node = box(
      "sampler",
      passage(["Answer so far", ending(runOn(before), 60)]),
      box("sampling", this.chart, box("beside", this.story, buttons)),
    );
    // Real draws, made again until one of each kind can be followed in the chart.
    const clear = (/** @type {import("./rejection.js").Draw} */ { drafted, result, roll }) =>
      Math.max(drafted, result) < shown &&
      p[drafted] > 0 &&
      Math.abs(roll - p[drafted] / q[drafted]) > 0.02;
    while (Object.keys(this.stories).length < 2) {
      const draw = drawOnce(p, q);
      if (clear(draw)) this.stories[draw.accepted ? "accepted" : "rejected"] ??= draw;
    }
  }

  /** @param {Beat} beat */
  show({ stage, story, count }) {
    if (count) this.many(count);
    else if (story) this.tell(this.stories[story], stage);
    else this.draw([["Each draw", "a token is drafted, then accepted or replaced."]]);
  }

  /** @param {import("./rejection.js").Draw} draw @param {string} stage How far to tell it. */
  tell({ drafted, roll, accepted, result }, stage) {
    const { p, q, tokens } = this.slot;
    const [draft, chance] = [`“${tokens[drafted]}”`, Math.min(1, p[drafted] / q[drafted])];
    const name = result < tokens.length ? `“${tokens[result]}”` : "another token";
    const told = stage === "drafted" ? 1 : stage === "judged" || accepted ? 2 : 3;
    const judged =
      chance === 1
        ? `The target likes ${draft} at least as much as the drafter does, so it is always accepted.`
        : `The drafter offers ${draft} too often, so it is accepted with the chance p ÷ q, ${percent(chance)}. A roll from 0 to 100 gives ${Math.floor(100 * roll)}, which is ${accepted ? "under that: accepted" : "over that: rejected"}.`;
    this.slide.say(
      [
        `The drafter draws a token by its own chances, the grey bars. This time it drafts ${draft}, which has q = ${percent(q[drafted])} and p = ${percent(p[drafted])}.`,
        judged,
        `A rejected draft is replaced by a token that the drafter offers too seldom: the striped parts, where p stands above q. This draw gives ${name}.`,
      ][told - 1],
    );
    const lines = [
      ["Drafted", draft],
      [
        accepted ? "Accepted" : "Rejected",
        `with a ${percent(accepted ? chance : 1 - chance)} chance`,
      ],
      ["Replaced", `by ${name}`],
    ];
    this.draw(lines.slice(0, told), { marked: told === 3 ? result : drafted, striped: told === 3 });
  }

  /** @param {number} count */
  many(count) {
    const { p, q } = this.slot;
    const draws = range(count).map(() => drawOnce(p, q));
    const results = p.map(
      (_, index) => draws.filter(({ result }) => result === index).length / count,
    );
    const gap = (/** @type {number[]} */ row) =>
      `${(50 * sum(row.map((share, index) => Math.abs(share - p[index])))).toFixed(1)}%`;
    const total = count.toLocaleString("en");
    this.slide.say(
      `The blue bars are the results of ${total} new draws. The more draws, the closer they come to the target's p, whatever the drafter's q. A poor drafter costs speed, and never changes the text's chances.`,
    );
    this.draw(
      [
        [
          "Accepted",
          `${percent(draws.filter((draw) => draw.accepted).length / count)} of the drafts`,
        ],
        ["Results", `differ from p by ${gap(results)}`],
        ["Drafts", `differ from p by ${gap(q)}`],
      ],
      { results },
    );
  }

  /** @param {string[][]} lines @param {{ marked?: number, striped?: boolean, results?: number[] }} shows */
  draw(lines, { marked = -1, striped = false, results } = {}) {
    const { p, q, tokens, shown } = this.slot;
    const lumped = (/** @type {number[]} */ row) => [...row.slice(0, shown), sum(row.slice(shown))];
    const [own, other, left, found] = [p, q, residual(p, q), results ?? []].map(lumped);
    const tallest = Math.max(...own, ...other, ...found);
    /** @type {(kind: string, share: number, over?: number) => HTMLElement} */
    const bar = (kind, share, over = 0) =>
      el("i", {
        class: `lens-bar-${kind}`,
        style: `height:${(100 * share) / tallest}%;--over:${(100 * over) / (share || 1)}%`,
      });
    const keys = [
      ["q", "q, the drafter"],
      ["p", "p, the target"],
      ...(results ? [["results", "results"]] : []),
    ];
    fill(
      this.story,
      lines.map(([name, text]) => el("li", {}, el("b", {}, name), el("span", {}, text))),
    );
    fill(
      this.chart,
      box(
        "key",
        keys.map(([kind, name]) => el("span", {}, el("i", { class: `lens-bar-${kind}` }), name)),
      ),
      [...tokens.slice(0, shown), "others"].map((token, index) =>
        el(
          "div",
          { class: "lens-column", "aria-current": index === Math.min(marked, shown) },
          el(
            "div",
            {},
            bar("q", other[index]),
            bar("p", own[index], striped ? left[index] : 0),
            results && bar("results", found[index]),
          ),
          el("span", {}, token),
        ),
      ),
    );
  }
}
