// The viewer of one trace: its text, its strip, one step's lattice, and why that step ended.

import { box, button, el, fill, menu, setOptions, signButton } from "../common/dom.js";
import { clamp } from "../common/numbers.js";
import { COLOURS } from "../common/palette.js";
import { onLookChange } from "../common/theme.js";
import { Lattice } from "../lattice/lattice.js";
import { MARGINS, ROW_HEIGHT } from "../lattice/layout.js";
import { Answer } from "./answer.js";
import { slotFigures, why } from "./detail.js";
import { Filters } from "./filters.js";
import { Guessing } from "./guess.js";
import { Heading } from "./heading.js";
import { listenForKeys, showKeys } from "./keys.js";
import { emptyOutline, joined, neighbour } from "./outline.js";
import { Player } from "./player.js";
import { Strip } from "./strip.js";

/**
 * @typedef {object} Listeners
 * @property {() => void} [moved] The step or the other path has changed.
 * @property {(by: number) => boolean} [prompt] Go to another prompt of the set.
 * @property {() => void} [drawn] A step is on screen.
 * @property {(error: unknown) => void} [failed] A step could not be fetched.
 */

const FOOTER = 44; // pixels under the lattice that should be on the first screen

export class Viewer {
  /** @type {Head | null} */ head = null;
  /** @type {import("./steps.js").Steps | null} */ steps = null;
  /** @type {TokenAt | null} */ focus = null;
  /** @type {Reveal | null} */ reveal = null;
  /** @type {Guessing | null} */ guessing = null;
  outline = emptyOutline();
  index = 0;
  /** The start of its pictures' names. */
  name = "lattice";
  presenting = false;
  allRows = false;
  /** How many rows of candidates fit on the first screen; 0 until that is measured. */
  fittingRows = 0;

  heading = new Heading();
  answer = new Answer((index, slot) => this.select(index, slot));
  strip = new Strip((index) => this.select(index));
  lattice = new Lattice((token) => this.pick(token));
  player = new Player(
    () => this.steps?.at(this.index)?.step,
    (reveal) => this.show(reveal),
  );
  filters = new Filters(
    () => this.filtered(),
    (index) => this.select(index),
    () => this.takeFocus(),
  );
  counter = el("span", { class: "lens-counter" });
  variant = el("select", {
    "aria-label": "Show another path",
    onchange: () => (this.draw(), this.on.moved?.()),
  });
  allEdges = el("input", { type: "checkbox", onchange: () => this.draw() });
  rowsButton = button("All candidates", () => this.toggleRows(), {
    title: "All candidates, or only the top rows (A)",
    repeats: true,
  });
  guessButton = button("Guess", () => this.toggleGuessing(), {
    title: "Hide the verdict, and guess the accept point (G)",
  });
  presentButton = button("Present", () => this.present(!this.presenting), {
    title: "Presentation mode (P)",
  });
  detail = el("div", { class: "lens-detail", "aria-live": "polite" });
  figures = box("slot-figures");
  /** For what the page adds under the reason, and under the lattice. */
  aside = box("aside");
  pictureTools = box("group");
  stage = box(
    "stage",
    box("board", this.lattice.node, this.footer()),
    box("side", this.detail, this.aside),
    this.figures,
  );
  node = el(
    "div",
    { class: "lens-viewer", tabindex: -1 },
    this.heading.node,
    this.answer.node,
    this.strip.node,
    box("row controls", this.filters.chips, this.toolbar()),
    this.stage,
  );

  /** @param {Listeners} on */
  constructor(on = {}) {
    this.on = on;
    const refit = () => ((this.fittingRows = 0), this.draw());
    onLookChange(this.stage, refit);
    addEventListener("resize", refit);
    listenForKeys(this);
  }

  toolbar() {
    return box(
      "toolbar",
      this.filters.query,
      box(
        "group",
        signButton("←", "Previous step", () => this.move(-1)),
        this.counter,
        signButton("→", "Next step", () => this.move(1)),
      ),
      box("group", this.player.button, this.player.speed),
      this.guessButton,
      this.presentButton,
      signButton("?", "Keys", showKeys),
    );
  }

  footer() {
    /** @type {(mark: string, name: string, colour: string) => HTMLElement} */
    const key = (mark, name, colour) =>
      el("span", {}, el("b", { style: `color:${colour}` }, mark), ` ${name}`);
    const save = (/** @type {"svg" | "png"} */ format) => () =>
      this.lattice.save(`${this.name}-step-${this.index}`, format);
    return box(
      "row footer",
      box(
        "keys",
        key("✕", "rejected", COLOURS.rejected),
        key("★", "wanted", COLOURS.wanted),
        key("◆", "rescue", COLOURS.sky),
      ),
      box(
        "toolbar",
        this.variant,
        el("label", {}, this.allEdges, " All edges"),
        this.rowsButton,
        this.pictureTools,
        menu("Picture", [
          ["Save as SVG", save("svg")],
          ["Save as PNG", save("png")],
        ]),
      ),
    );
  }

  /**
   * The lattice shows at once; the text and the strip wait for `grow`.
   * @param {Head} head @param {import("./steps.js").Steps} steps
   * @param {{ at?: number, filter?: Filter | null, path?: string, note?: string | null }} how
   */
  open(head, steps, { at = 0, filter = null, path = "", note } = {}) {
    Object.assign(this, { head, steps, outline: emptyOutline(), fittingRows: 0 });
    this.heading.load(head, note);
    this.answer.load(this.outline, false);
    this.filters.active = filter;
    this.filters.query.value = "";
    this.filters.load(this.outline, null);
    this.strip.load(this.outline, head.slots);
    setOptions(
      this.variant,
      [["", "Another path…"], ...head.variants.map((name) => [name, name])],
      head.variants.includes(path) ? path : "",
    );
    this.variant.hidden = !head.variants.length;
    this.guessing?.results.clear();
    this.select(at);
  }

  /** While an answer is written only its text and strip are drawn, since drawing slows a model on the same machine. @param {Head} head @param {Outline} more */
  grow(head, more) {
    const following = head.running && this.index === 0;
    Object.assign(this, { head, outline: joined(this.outline, more) });
    this.heading.update(head);
    this.answer.load(this.outline, more.first > 0);
    this.filters.load(this.outline, head.worst);
    this.strip.load(this.outline, head.slots, this.filters.active?.steps);
    if (head.steps && !this.steps?.at(this.index)) this.select(this.index);
    if (!more.first) Object.assign(this, { fittingRows: 0 }).draw(); // the chips may have moved the lattice
    if (following) this.answer.node.scrollTop = this.answer.node.scrollHeight;
  }

  filtered() {
    this.strip.load(this.outline, this.head?.slots ?? 0, this.filters.active?.steps);
    if (this.filters.active?.steps.length) this.move(1);
  }

  /** @param {number} by */
  move(by) {
    const only = this.filters.active?.steps;
    this.select(neighbour(this.index, by, only?.length ? only : undefined));
  }

  /** @param {number} wanted @param {number} [slot] Of the step's own text, to select there. @param {Reveal | null} [reveal] */
  async select(wanted, slot, reveal = null) {
    const { head, steps } = this;
    if (!head || !steps) return;
    const index = (this.index = clamp(wanted, 0, Math.max(0, head.steps - 1)));
    this.player.stop();
    this.on.moved?.();
    if (head.steps && !steps.at(index)) {
      this.node.ariaBusy = "true";
      this.strip.select(index);
      await steps.load(index).catch((error) => this.on.failed?.(error));
      if (this.steps !== steps || this.index !== index) return;
    }
    const step = steps.at(index)?.step;
    this.focus =
      step && slot !== undefined && slot <= step.path.length
        ? { slot, id: step.emitted[slot] }
        : null;
    if (this.guessing) this.guessing.vote = null;
    this.show(this.guessing && step?.path.length ? { phase: "walk" } : reveal);
    if (!head.running) this.prefetch(head, steps);
  }

  /** The steps that the arrows lead to next. @param {Head} head @param {import("./steps.js").Steps} steps */
  prefetch(head, steps) {
    const only = this.filters.active?.steps;
    const near = only?.length
      ? [1, -1].map((by) => neighbour(this.index, by, only))
      : [1, -1].map((by) => this.index + by * steps.size);
    for (const index of near)
      if (head.steps) steps.load(clamp(index, 0, head.steps - 1)).catch(() => {}); // it is asked for again when it is needed
  }

  /** @param {TokenAt | null} token */
  pick(token) {
    this.focus = token?.slot === this.focus?.slot && token?.id === this.focus?.id ? null : token;
    this.draw();
  }

  /** Move the selected candidate. @param {number} slots @param {number} ranks */
  nudge(slots, ranks) {
    const step = this.steps?.at(this.index)?.step;
    if (!step?.candidates) return;
    const slot = clamp(
      (this.focus?.slot ?? (this.reveal ? 0 : step.accepted)) + slots,
      0,
      step.path.length - 1,
    );
    const row = step.candidates[slot];
    const rank = clamp(row.indexOf(this.focus?.id ?? step.path[slot]) + ranks, 0, row.length - 1);
    this.focus = { slot, id: slots ? step.path[slot] : row[rank] };
    this.draw();
  }

  /** @param {Reveal | null} reveal */
  show(reveal) {
    this.reveal = reveal;
    this.draw();
  }

  /** @returns {Scene | null} */
  scene() {
    const shown = this.steps?.at(this.index);
    if (!shown || !this.head) return null;
    const scale = this.presenting
      ? 1.45 * clamp(Math.min(innerWidth / 1280, innerHeight / 720), 0.7, 3)
      : innerWidth >= 1700
        ? 1.12
        : 1;
    if (!this.fittingRows && this.node.clientWidth) {
      const top = this.lattice.node.getBoundingClientRect().top + (this.presenting ? 0 : scrollY);
      const room =
        (innerHeight - top - FOOTER) / scale - MARGINS - (shown.step.confidence ? 14 : 0);
      this.fittingRows = clamp(Math.floor(room / ROW_HEIGHT), 5, 16);
    }
    const [path, rows] = [
      shown.note.paths[this.variant.value],
      this.allRows ? Infinity : this.fittingRows || 5,
    ];
    const shows = { focus: this.focus, reveal: this.reveal, allEdges: this.allEdges.checked };
    return {
      ...shown,
      ...shows,
      manner: this.head,
      rows,
      scale,
      other: path && { name: this.variant.value, ...path },
    };
  }

  draw() {
    if (!this.head) return;
    if (this.stage.hidden !== !this.head.steps) this.stage.hidden = !this.head.steps;
    // The first three measure the page. Changing it only afterwards saves laying it out twice.
    const scene = this.scene();
    this.answer.select(this.index, Boolean(this.reveal));
    if (scene) this.lattice.draw(scene);
    this.strip.select(this.index);
    this.node.classList.toggle("lens-unrevealed", Boolean(this.reveal));
    this.node.dataset.step = scene ? String(this.index) : "";
    this.node.ariaBusy = String(this.head.steps > 0 && !scene);
    fill(this.counter, this.head.steps ? `step ${this.index}` : "no steps");
    if (!scene) return;
    const k = scene.step.candidates?.[0]?.length ?? 0;
    this.rowsButton.hidden = k <= this.fittingRows;
    this.rowsButton.textContent = this.allRows ? "Top rows" : `All ${k} rows`;
    fill(
      this.detail,
      this.guessing && scene.step.path.length ? this.guessing.panel(scene) : why(scene),
    );
    fill(this.figures, slotFigures(scene));
    this.on.drawn?.();
  }

  toggleRows() {
    this.allRows = !this.allRows;
    this.draw();
  }

  toggleGuessing(on = !this.guessing) {
    this.guessing = on
      ? new Guessing(
          () => this.player.play("verify"),
          () => this.index + 1 < (this.head?.steps ?? 0) && (() => this.move(1)),
        )
      : null;
    this.node.classList.toggle("lens-guessed", on);
    this.guessButton.ariaPressed = String(on);
    this.player.button.disabled = on;
    this.select(this.index);
  }

  /** @param {number} count */
  vote(count) {
    const step = this.steps?.at(this.index)?.step;
    return step && this.guessing ? this.guessing.submit(step, count) : false;
  }

  /** @param {boolean} on */
  present(on) {
    Object.assign(this, { presenting: on, fittingRows: 0 });
    this.node.classList.toggle("lens-presenting", on);
    this.presentButton.textContent = on ? "Leave" : "Present";
    if (!this.node.contains(document.activeElement)) this.takeFocus();
    this.draw();
  }

  escape() {
    if (this.presenting) return this.present(false);
    this.filters.query.value = "";
    this.filters.set(null);
    this.pick(null);
  }

  takeFocus() {
    this.node.focus({ preventScroll: true });
  }
}
