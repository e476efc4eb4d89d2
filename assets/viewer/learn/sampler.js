// Runs rejection sampling again and again on slot 0's recorded p and q.

import { box, button, el, fill } from "../common/dom.js";
import { fixed, range, sum } from "../common/numbers.js";
import { COLOURS } from "../common/palette.js";
import { onLookChange } from "../common/theme.js";
import { drawChart, literal } from "../report/chart.js";

/** @param {number[]} weights */
function drawFrom(weights) {
  let left = Math.random() * sum(weights);
  const index = weights.findIndex((weight) => (left -= weight) < 0);
  return index < 0 ? weights.length - 1 : index;
}

/** With the chance of all other tokens last. @param {Figure[]} row */
const withRest = (row = []) => [...row.map(Number), Math.max(0, 1 - sum(row.map(Number)))];

export class Sampler {
  plot = el("div");
  status = el("span", { class: "lens-sampled", "aria-live": "polite" });
  accepted = 0;

  /** @param {ShownStep} shown @param {() => number} scale */
  constructor({ step, labels }, scale) {
    const [p, q] = [withRest(step.p?.[0]), withRest(step.q?.[0])];
    this.p = p;
    this.q = q;
    this.counts = p.map(() => 0);
    this.shown = range(p.length - 1).sort((a, b) => Math.max(p[b], q[b]) - Math.max(p[a], q[a])).slice(0, 7);
    this.names = [...this.shown.map((column) => literal(labels[step.candidates?.[0][column] ?? 0])), "all others"];
    this.scale = scale;
    const draws = [1, 100, 10000].map((count) => button(`Draw ${count.toLocaleString("en")}`, () => this.sample(count), { repeats: true }));
    this.node = box("sampler", box("choices", draws, button("Reset", () => this.reset()), this.status), this.plot);
    this.release = onLookChange(this.node, () => this.draw());
  }

  reset() {
    this.counts.fill(0);
    this.accepted = 0;
    this.draw();
  }

  /** @param {number} count */
  sample(count) {
    const { p, q } = this;
    const residual = p.map((chance, index) => Math.max(0, chance - q[index]));
    for (let i = 0; i < count; i++) {
      const drafted = drawFrom(q);
      const accepted = Math.random() * q[drafted] < p[drafted];
      this.counts[accepted ? drafted : drawFrom(residual)] += 1;
      this.accepted += Number(accepted);
    }
    this.draw();
  }

  draw() {
    const total = sum(this.counts);
    const seen = this.counts.map((count) => count / (total || 1));
    const distance = (/** @type {number[]} */ row) => fixed(sum(row.map((value, index) => Math.abs(value - this.p[index]))) / 2, 3);
    const counted = `${total.toLocaleString("en")} draws; ${fixed((100 * this.accepted) / total, 0)}% of drafts were accepted.`;
    fill(this.status, total > 0 && `${counted} Distance from p: results ${distance(seen)}, drafts ${distance(this.q)}.`);
    /** @type {(name: string, row: number[], color: string) => object} */
    const series = (name, row, color) => {
      const y = this.shown.map((column) => row[column]);
      return { type: "bar", name, x: this.names, y: [...y, sum(row) - sum(y)], marker: { color, cornerradius: 3 } };
    };
    const data = [series("q, the drafter", this.q, COLOURS.grey), series("p, the target", this.p, COLOURS.wanted), series("results", seen, COLOURS.accepted)];
    const fixedAxis = { automargin: true, fixedrange: true };
    drawChart(this.plot, { data, layout: {
      height: 250 * this.scale(), margin: { l: 8, r: 8, t: 8, b: 8 }, font: { size: 12 * this.scale() },
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
      xaxis: { type: "category", showgrid: false, ...fixedAxis }, yaxis: { tickformat: ".0%", ...fixedAxis },
    } });
  }
}
