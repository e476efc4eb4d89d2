// The answer as running text, and the strip with one bar a step.

const SOURCES = { draft: "accepted draft", rescue: "rescue", correction: "correction", bonus: "bonus" };

class Answer {
  constructor(onPick) {
    this.node = el("div.lens-text", {
      onclick: ({ target }) => {
        const step = target.closest(".lens-step");
        if (step) onPick(Number(step.dataset.step), Number(target.closest("[data-slot]")?.dataset.slot));
      },
    });
    this.steps = [];
  }

  reset(prefill) {
    this.steps = [];
    this.selected = this.atLineStart = null;
    fill(this.node, el("span.lens-prefill", { title: "From the prefill" }, prefill));
  }

  /** New lines get a mark, so that they can be seen and clicked. Empty lines are closed up. */
  marked(text) {
    return text.split(/(\n)/).filter(Boolean).map((part) => {
      const empty = this.atLineStart;
      this.atLineStart = part === "\n";
      return this.atLineStart ? el(`i.lens-newline${empty ? ".lens-closed" : ""}`, {}, part) : part;
    });
  }

  append(texts) {
    for (const pieces of texts) {
      const spans = pieces.map(([text, source], slot) => el(`span.lens-${source}`, { "data-slot": slot }, this.marked(text)));
      const step = el("span.lens-step", { "data-step": this.steps.length }, spans);
      this.steps.push(step);
      this.node.append(step);
    }
  }

  /** With `veiled`, the step's own text and all after it are hidden, so as not to give it away. */
  select(index, veiled) {
    this.selected?.classList.remove("lens-selected", "lens-veiled");
    this.selected = this.steps[index];
    if (!this.selected) return;
    this.selected.classList.add(veiled ? "lens-veiled" : "lens-selected");
    const pitch = parseFloat(getComputedStyle(this.node).lineHeight);
    const [line, first] = [Math.floor(this.selected.offsetTop / pitch), Math.round(this.node.scrollTop / pitch)];
    const shown = Math.floor(this.node.clientHeight / pitch);
    if (line < first || line >= first + shown - 1) this.node.scrollTop = (line - (shown >> 1)) * pitch;
  }

  /** The steps in which a match of the text begins. */
  search(query) {
    const texts = this.steps.map((step) => step.textContent.toLowerCase());
    texts[0] = this.node.firstChild.textContent.toLowerCase() + (texts[0] ?? "");
    const [whole, wanted, found] = [texts.join(""), query.toLowerCase(), []];
    let [end, at] = [0, whole.indexOf(wanted)];
    texts.forEach((text, index) => {
      end += text.length;
      if (at < 0 || at >= end) return;
      found.push(index);
      at = whole.indexOf(wanted, end);
    });
    return found;
  }
}

class Strip {
  constructor(onPick) {
    this.canvas = el("canvas", { role: "img", "aria-label": "One bar a step: its height is the tokens gained, its colour why it ended" });
    this.cursor = el("i.lens-cursor");
    this.node = el("div.lens-strip", {}, this.canvas, this.cursor);
    this.notes = [];
    const indexAt = (event) => Math.floor((event.clientX - this.node.getBoundingClientRect().left) / this.pitch);
    this.node.addEventListener("click", (event) => this.notes[indexAt(event)] && onPick(indexAt(event)));
    this.node.addEventListener("mousemove", (event) => {
      const note = this.notes[indexAt(event)];
      this.node.title = note ? `Step ${indexAt(event)}: ${note.length} tokens, ${note.cause}` : "";
    });
    onLookChange(this.node, () => this.draw(this.notes, this.tallest, this.lit));
  }

  /** `lit` is a set of steps to pick out, or null for all. */
  draw(notes, tallest, lit) {
    Object.assign(this, { notes, tallest, lit });
    const [width, height, ratio] = [this.node.clientWidth, this.node.clientHeight, devicePixelRatio];
    Object.assign(this.canvas, { width: width * ratio, height: height * ratio });
    this.pitch = Math.min(36, width / (notes.length || 1));
    const pen = this.canvas.getContext("2d");
    pen.scale(ratio, ratio);
    const gap = this.pitch > 5 ? Math.min(3, this.pitch * 0.18) : 0;
    notes.forEach((note, index) => {
      const tall = ((height - 4) * note.length) / tallest;
      pen.globalAlpha = !lit || lit.has(index) ? 1 : 0.18;
      pen.fillStyle = CAUSE_COLOURS[note.cause];
      pen.fillRect(index * this.pitch + gap / 2, height - 2 - tall, Math.max(0.6, this.pitch - gap), tall);
    });
    this.select(this.index ?? 0);
  }

  select(index) {
    this.index = index;
    this.cursor.hidden = !this.notes.length;
    Object.assign(this.cursor.style, { left: `${index * this.pitch}px`, width: `${Math.max(2, this.pitch)}px` });
  }
}
