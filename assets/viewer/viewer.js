// The viewer: text, strip, lattice and detail. It holds every step, so moving asks nothing of a server.

const CAUSE_HELP = {
  "all accepted": "Every draft was accepted",
  "lost the draw": "The draft was possible, but lost the min(1, p / q) draw",
  overruled: "The wanted token was the unary top 1, and the selector moved off it",
  "not picked": "The wanted token was another candidate",
  "not a candidate": "The backbone missed the wanted token",
  rejected: "The trace holds too little to say why",
  stopped: "The answer ended",
  plain: "Nothing was drafted",
};

const PRESENTATION_MARGINS = 184; // the sentence, the controls, and the lattice less its rows

class Viewer {
  constructor(parent) {
    Object.assign(this, { steps: [], notes: [], labels: {}, index: 0, focus: null, reveal: null, filter: null });
    this.answer = new Answer((index, slot) => this.select(index, { slot, id: this.steps[index].emitted[slot] }));
    this.strip = new Strip((index) => this.select(index));
    this.lattice = new Lattice((target) => this.pick(target));
    this.player = new Player(this);
    this.parts = Object.fromEntries(
      ["banner", "head", "notices", "asked", "legend", "causes", "detail", "extra"].map((name) => [name, el(`div.lens-${name}`)]),
    );
    const { banner, head, notices, asked, legend, causes, detail, extra } = this.parts;
    fill(legend, Object.entries(SOURCES).map(([source, name]) => el(`span.lens-${source}`, {}, name)));
    this.stage = el("div.lens-stage", {}, el("div.lens-board", {}, this.lattice.node, extra, this.footer()), detail);
    this.node = el("div.lens.lens-viewer", { onpointerdown: () => (Keys.viewer = this) },
      banner, head, notices,
      el("div.lens-answer", {}, el("div.lens-row", {}, asked, legend), this.answer.node),
      this.strip.node, el("div.lens-row.lens-controls", {}, causes, this.toolbar()), this.stage);
    this.home = parent;
    parent.append(this.node);
    onLookChange(this.stage, () => this.draw());
    Keys.first ??= this;
  }

  toolbar() {
    this.counter = el("span.lens-counter");
    this.query = el("input.lens-search", {
      type: "search", placeholder: "Find text", "aria-label": "Find text",
      onkeydown: ({ key }) => key === "Enter" && this.find(this.query.value),
      oninput: () => this.query.value || this.narrow(null),
    });
    return el("div.lens-toolbar", {},
      this.query,
      el("span.lens-group", {},
        button("⇤", "First step (Home)", () => this.select(0)), button("←", "Previous step (←)", () => this.move(-1)),
        this.counter,
        button("→", "Next step (→)", () => this.move(1)), button("⇥", "Last step (End)", () => this.select(Infinity))),
      el("span.lens-group", {}, this.player.button, this.player.speed),
      button("Guess", "Hide the verdict, and guess the accept point (G)", () => this.toggleGuess(), ".lens-guess-toggle"),
      button("Present", "Presentation mode (P)", () => this.present(), ".lens-present"),
      button("?", "Keys (?)", () => Keys.sheet()));
  }

  footer() {
    this.variant = el("select.lens-select", { "aria-label": "Show another path", onchange: () => this.draw() });
    this.allEdges = el("input", { type: "checkbox", onchange: () => this.draw() });
    const key = (mark, name, colour) => el("span", {}, el("b", { style: `color:${COLOURS[colour]}` }, mark), ` ${name}`);
    const save = (format) => button(format.toUpperCase(), `Save the lattice as ${format.toUpperCase()}`, () => this.lattice.save(`step-${this.index}`, format));
    return el("div.lens-row.lens-footer", {},
      el("div.lens-keys", {}, key("━", "accepted", "accepted"), key("✕", "rejected", "rejected"), key("┈", "never reached", "grey"), key("★", "wanted", "wanted"), key("◆", "rescue", "sky")),
      el("div.lens-toolbar", {}, this.variant, el("label", {}, this.allEdges, " all edges"), el("span.lens-group", {}, save("svg"), save("png"))));
  }

  /** Take a message from figures/view.py. While a run streams only the text and the strip are
   * redrawn, since drawing takes processor time from a model on the same machine. */
  load(message) {
    const fresh = message.first === 0;
    if (fresh) {
      Object.assign(this, { steps: [], notes: [], labels: {}, filter: null, index: 0 });
      this.contents = {}; // a new object for each trace, so that a stream can tell it was replaced
      this.answer.reset(message.head.prefill);
    }
    this.head = message.head;
    this.remark = message.notice;
    Object.assign(this.labels, message.labels);
    this.steps = this.steps.slice(0, message.first).concat(message.steps);
    this.notes = this.notes.slice(0, message.notes_first).concat(message.notes);
    this.answer.append(message.texts);
    this.drawHead();
    this.drawStrip();
    if (message.where) this.narrow(message.where.label, message.where.steps);
    else if (fresh) this.select(message.at ?? 0);
    else if (!this.head.running) this.draw();
    if (this.head.running && this.index === 0) this.answer.node.scrollTop = this.answer.node.scrollHeight;
  }

  drawHead() {
    const { head, parts } = this;
    const warnings = head.warnings > 0 && el("button.lens-warnings", { type: "button", onclick: () => this.onWarnings?.() },
      `${head.warnings} warning${head.warnings > 1 ? "s" : ""}`);
    fill(parts.head, head.figures.map(([value, name]) => el("span.lens-figure", {}, el("b", {}, value), ` ${name}`)), warnings, el("span.lens-about", {}, head.about),
      this.remark && el("span.lens-example", {}, this.remark));
    fill(parts.notices, head.notices.map((notice) => el("p", {}, notice)));
    fill(parts.asked, head.prompt);
    parts.asked.title = head.prompt.slice(0, 1000);
    const names = Object.keys(this.notes[0]?.paths ?? {});
    setOptions(this.variant, [["", "Show another path…"], ...names.map((name) => [name, name])]);
    this.variant.hidden = !names.length;
  }

  drawStrip() {
    const groups = new Map(Object.keys(CAUSE_COLOURS).map((cause) => [cause, []]));
    this.notes.forEach((note, index) => groups.get(note.cause).push(index));
    const chip = (name, steps, title, colour) => el(`button.lens-chip${colour ? ".lens-dot" : ""}`, {
      type: "button", title, style: `--colour:${colour}`, "aria-pressed": this.filter?.name === name,
      onclick: () => (this.filter?.name === name ? this.narrow(null) : this.narrow(name, steps)),
    }, `${name} `, el("b", {}, steps.length));
    const chips = [...groups].filter(([, steps]) => steps.length)
      .map(([cause, steps]) => chip(cause, steps, `${CAUSE_HELP[cause]}. Click to go through these steps.`, CAUSE_COLOURS[cause]));
    const own = this.filter && !groups.has(this.filter.name) && chip(this.filter.name, this.filter.steps, "Click to see all steps again");
    const worst = this.head.worst != null && el("button.lens-chip", {
      type: "button", title: "The step that left the most tokens in its lattice (W)", onclick: () => this.select(this.head.worst),
    }, "worst step");
    fill(this.parts.causes, chips, worst, own);
    const tallest = this.notes.reduce((most, note) => Math.max(most, note.length), this.head.slots + 1);
    this.strip.draw(this.notes, tallest, this.filter && new Set(this.filter.steps));
  }

  /** Make the arrows go through these steps only, and go to the next of them. */
  narrow(name, steps) {
    this.filter = name === null ? null : { name, steps };
    this.drawStrip();
    if (this.filter) this.move(1);
  }

  find(text) {
    if (text) this.narrow(`“${text}”`, this.answer.search(text));
  }

  move(by) {
    const steps = this.filter?.steps;
    if (!steps?.length) return this.select(this.index + by);
    const next = by > 0 ? steps.find((index) => index > this.index) : steps.findLast((index) => index < this.index);
    this.select(next ?? steps.at(by > 0 ? 0 : -1));
  }

  select(index, focus = null) {
    this.player.stop();
    this.index = clamp(index, 0, Math.max(0, this.steps.length - 1));
    this.focus = focus?.id != null && focus.slot <= this.steps[this.index].path.length ? focus : null;
    this.guess = null;
    this.show(this.guessing && this.steps[this.index]?.path.length ? { phase: "walk" } : null);
  }

  pick(target) {
    const again = target && target.slot === this.focus?.slot && target.id === this.focus.id;
    this.focus = again ? null : target;
    this.draw();
  }

  /** Move the selected candidate by slots and ranks. */
  nudge(slots, ranks) {
    const step = this.steps[this.index];
    if (!step?.candidates) return;
    const slot = clamp((this.focus?.slot ?? step.accepted) + slots, 0, step.path.length - 1);
    const row = step.candidates[slot];
    const rank = clamp(row.indexOf(this.focus?.id ?? step.path[slot]) + ranks, 0, row.length - 1);
    this.focus = { slot, id: slots ? step.path[slot] : row[rank] };
    this.draw();
  }

  show(reveal) {
    this.reveal = reveal;
    this.draw();
  }

  scene() {
    const [step, note, { head, labels, focus }] = [this.steps[this.index], this.notes[this.index], this];
    if (!step) return null;
    const path = note.paths[this.variant.value];
    const scene = { step, note, head, labels, focus, allEdges: this.allEdges.checked, taps: this.reveal && this.taps };
    if (path) scene.other = { name: this.variant.value, ...path };
    if (this.reveal) scene.reveal = { ...this.reveal, caption: caption(this.reveal.phase, scene) };
    if (this.presenting) {
      const scale = clamp(Math.min(innerWidth / 1280, innerHeight / 720), 0.8, 3) * 1.45;
      const room = (innerHeight - this.stage.offsetTop) / scale - PRESENTATION_MARGINS - (step.confidence ? 14 : 0);
      Object.assign(scene, { scale, rows: clamp(Math.floor(room / 23), 3, 16) });
    }
    return scene;
  }

  draw() {
    if (!this.head) return;
    const scene = this.scene();
    // The first two measure the page. Changing it only afterwards saves laying it out twice.
    this.answer.select(this.index, Boolean(this.reveal));
    this.lattice.draw(scene);
    this.strip.select(this.index);
    this.node.classList.toggle("lens-unrevealed", Boolean(this.reveal));
    this.stage.hidden = !scene;
    this.node.dataset.step = scene ? this.index : "";
    fill(this.counter, scene ? `step ${this.index}` : "no steps");
    fill(this.parts.detail, scene && (this.guessing && scene.step.path.length ? guessPanel(this, scene) : detailPanel(scene)));
  }

  toggleGuess(on = !this.guessing) {
    Object.assign(this, { guessing: on, score: [0, 0] });
    this.node.querySelector(".lens-guess-toggle").setAttribute("aria-pressed", on);
    this.select(this.index);
  }

  present(on = !this.presenting) {
    this.presenting = on;
    Keys.viewer = this;
    // Moved to the body, since a transformed ancestor would capture a fixed element.
    (on ? document.body : this.home).append(this.node);
    this.node.classList.toggle("lens-presenting", on);
    fill(this.node.querySelector(".lens-present"), on ? "Leave" : "Present");
    this.draw();
  }
}
