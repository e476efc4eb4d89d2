// The two classroom exercises.

function submitGuess(viewer, guess) {
  const step = viewer.steps[viewer.index];
  if (!step || viewer.guess !== null || guess > step.path.length) return;
  viewer.guess = guess;
  viewer.score = [viewer.score[0] + (guess === step.accepted), viewer.score[1] + 1];
  viewer.player.play("verify");
}

function guessPanel(viewer, { step, note, labels, reveal }) {
  if (viewer.guess === null) {
    const choices = range(step.path.length + 1).map((count) => button(count, `${count} accepted`, () => submitGuess(viewer, count)));
    return [
      el("p.lens-sentence", {}, "How many drafts will the target accept?"),
      el("p.lens-path", {}, step.path.flatMap((id) => [token(labels[id]), " "])),
      el("div.lens-choices", {}, choices),
    ];
  }
  if (reveal) return [el("p.lens-sentence", {}, `You guessed ${viewer.guess}…`)];
  const verdict = viewer.guess === step.accepted ? `Right: ${step.accepted}.` : `You guessed ${viewer.guess}; it was ${step.accepted}.`;
  return [
    el("p.lens-sentence", {}, el("b", {}, verdict), ` ${note.sentence}`),
    el("div.lens-choices", {}, button("Next step", "Guess the next step", () => viewer.move(1)), `${viewer.score[0]} right of ${viewer.score[1]}`),
  ];
}

/** Runs the acceptance rule again and again on slot 0's recorded p and q. */
class Sampler {
  constructor({ step, labels }, scale) {
    const withRest = (row) => [...row, Math.max(0, 1 - row.reduce((a, b) => a + b, 0))];
    [this.p, this.q] = [withRest(step.p[0]), withRest(step.q[0])];
    const candidates = range(step.p[0].length).sort((a, b) => Math.max(this.p[b], this.q[b]) - Math.max(this.p[a], this.q[a]));
    this.shown = candidates.slice(0, 7);
    this.names = [...this.shown.map((column) => literal(labels[step.candidates[0][column]])), "all others"];
    this.scale = scale;
    this.plot = el("div");
    this.status = el("span.lens-sampled", { "aria-live": "polite" });
    const draws = [1, 100, 10000].map((count) => button(`Draw ${count.toLocaleString("en")}`, `Draw ${count}`, () => this.sample(count)));
    this.node = el("div.lens-sampler", {}, el("div.lens-choices", {}, draws, button("Reset", "Reset", () => this.reset()), this.status), this.plot);
    this.release = onLookChange(this.node, () => this.draw());
    this.reset();
  }

  static draw(weights) {
    let left = Math.random() * weights.reduce((a, b) => a + b, 0);
    const index = weights.findIndex((weight) => (left -= weight) < 0);
    return index < 0 ? weights.length - 1 : index;
  }

  reset() {
    [this.counts, this.total, this.stood] = [this.p.map(() => 0), 0, 0];
    this.draw();
  }

  sample(count) {
    const { p, q } = this;
    const residual = p.map((chanceOf, index) => Math.max(0, chanceOf - q[index]));
    for (let i = 0; i < count; i++) {
      const drafted = Sampler.draw(q);
      const stands = Math.random() * q[drafted] < p[drafted];
      this.counts[stands ? drafted : Sampler.draw(residual)] += 1;
      this.stood += stands;
    }
    this.total += count;
    this.draw();
  }

  draw() {
    const seen = this.counts.map((count) => count / (this.total || 1));
    const distance = (row) => row.reduce((sum, value, index) => sum + Math.abs(value - this.p[index]), 0) / 2;
    const counted = `${this.total.toLocaleString("en")} draws, ${fixed((100 * this.stood) / this.total, 0)}% of drafts were accepted. `;
    fill(this.status, this.total > 0 && `${counted}Distance from p: results ${fixed(distance(seen), 3)}, drafts ${fixed(distance(this.q), 3)}.`);
    const series = (name, row, color) => {
      const y = this.shown.map((column) => row[column]);
      y.push(row.reduce((sum, value, column) => sum + (this.shown.includes(column) ? 0 : value), 0));
      return { type: "bar", name, x: this.names, y, marker: { color, cornerradius: 3 } };
    };
    const data = [series("q, the drafter", this.q, COLOURS.grey), series("p, the target", this.p, COLOURS.wanted), series("results", seen, COLOURS.accepted)];
    const layout = {
      height: 250 * this.scale(), margin: { l: 8, r: 8, t: 8, b: 8 }, font: { size: 12 * this.scale() },
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
      xaxis: { type: "category", showgrid: false, automargin: true, fixedrange: true }, yaxis: { tickformat: ".0%", automargin: true, fixedrange: true },
    };
    if (this.node.clientWidth) drawChart(this.plot, { data, layout });
  }
}
