// The page without charts: a few steps, for an iframe in a post. It waits for its reader, and takes
// neither the focus nor the scrolling of the page round it.

import { isKeyForElsewhere, signButton } from "../common/controls.js";
import { box, el, fill, remark } from "../common/dom.js";
import { clamp } from "../common/numbers.js";
import { explained } from "../common/terms.js";
import { followSystemTheme, onLookChange } from "../common/theme.js";
import { Lattice, unpackStep } from "../lattice/lattice.js";
import { CONFIDENCE_HEIGHT, leastWidth, MARGINS, ROW_HEIGHT } from "../lattice/layout.js";
import { Answer } from "../trace/answer.js";
import { explanation } from "../trace/detail.js";
import { foldedPrompt } from "../trace/heading.js";
import { keyOf } from "../trace/lattice_key.js";
import { Player } from "../trace/player.js";

const FEWEST_ROWS = 4;
const MOST_ROWS = 10;
/** The pixels that are left under the lattice, for its key and for why the step ended. */
const ROOM_BELOW = { wide: 190, narrow: 270 };
/** Under this width, embed.css puts the table of scores under the sentence. */
const NARROW = 560;
/** A lattice shrinks to this scale to fit a column, and scrolls sideways only then. */
const SMALLEST_SCALE = 0.85;

/** @type {Record<string, number>} */
const MOVES = { ArrowLeft: -1, ArrowRight: 1 };

/**
 * Returns the words that say which of the trace's steps these are.
 * @param {Embedded} content
 */
function stepsInWords({ first, steps, stepCount }) {
  const last = first + steps.length - 1;
  const shown = last > first ? `steps ${first} to ${last}` : `step ${first}`;
  return `${shown} of ${stepCount.toLocaleString("en")}`;
}

class EmbeddedSteps {
  /** The step on screen, among those of this page. */
  index = 0;
  /** @type {TokenAt | null} */
  focus = null;
  /** @type {Reveal | null} */
  reveal = null;

  lattice = new Lattice((token) => this.toggleFocus(token));
  player = new Player(
    () => this.shown.step,
    (reveal) => this.showUpTo(reveal),
  );
  back = signButton("←", "Previous step", () => this.select(this.index - 1));
  next = signButton("→", "Next step", () => this.select(this.index + 1));
  counter = el("span", { class: "lens-counter" });
  key = box("keys");
  detail = el("div", { class: "lens-detail", "aria-live": "polite" });

  /** @param {Embedded} content */
  constructor(content) {
    this.content = content;
    this.answer = new Answer((index) => this.select(index), content.first);
    this.answer.load(content.outline, false);
    this.back.hidden = content.steps.length === 1;
    this.next.hidden = content.steps.length === 1;
    this.player.button.title = "Play this step";
    this.node = box("viewer", this.heading(), this.answerPart(), this.stepPart());
    onLookChange(this.node, () => this.draw());
  }

  get shown() {
    return unpackStep(this.content.steps[this.index]);
  }

  heading() {
    const { about, prompt, notices } = this.content;
    const promptLine = foldedPrompt();
    fill(promptLine, prompt);
    promptLine.title = "Click to show more";
    return [
      remark(`${about} · ${stepsInWords(this.content)}`),
      box(
        "notices",
        notices.map((notice) => el("p", {}, notice)),
      ),
      box("row question", el("h4", {}, "Prompt"), promptLine),
    ];
  }

  answerPart() {
    return [box("row label", el("h4", {}, "Answer"), this.answer.legend), this.answer.node];
  }

  stepPart() {
    const bar = box(
      "toolbar step-bar",
      box("group", this.back, this.counter, this.next),
      remark(explained("Its lattice: what could follow the anchor. ␣ is a space.")),
      this.player.button,
    );
    return [bar, this.lattice.node, this.key, this.detail];
  }

  /** @param {number} index */
  select(index) {
    this.index = clamp(index, 0, this.content.steps.length - 1);
    this.focus = null;
    this.player.stop();
    this.showUpTo(null);
  }

  /** @param {Reveal | null} reveal */
  showUpTo(reveal) {
    this.reveal = reveal;
    this.draw();
  }

  /** @param {TokenAt | null} token */
  toggleFocus(token) {
    const isSelected = token?.slot === this.focus?.slot && token?.id === this.focus?.id;
    this.focus = isSelected ? null : token;
    this.draw();
  }

  /**
   * Acts on the left and the right arrow. They arrive only while this frame has the focus.
   * @param {KeyboardEvent} event
   */
  takeKey(event) {
    if (event.key in MOVES && !isKeyForElsewhere(event)) {
      event.preventDefault();
      this.select(this.index + MOVES[event.key]);
    }
  }

  /**
   * Returns how many rows of candidates fit the frame, so that it need not scroll.
   * @param {number} scale
   */
  fittingRows(scale) {
    const top = this.lattice.node.getBoundingClientRect().top + this.node.scrollTop;
    const below = innerWidth < NARROW ? ROOM_BELOW.narrow : ROOM_BELOW.wide;
    const margins = MARGINS + (this.shown.step.confidence ? CONFIDENCE_HEIGHT : 0);
    const rows = Math.floor(((innerHeight - top - below) / scale - margins) / ROW_HEIGHT);
    return clamp(rows, FEWEST_ROWS, MOST_ROWS);
  }

  draw() {
    const { shown, index, focus, reveal, content } = this;
    const fittingScale = this.lattice.node.clientWidth / leastWidth(shown);
    const scale = clamp(fittingScale, SMALLEST_SCALE, 1);
    const scene = { ...shown, rows: this.fittingRows(scale), scale, focus, reveal };
    this.answer.select(index, Boolean(reveal));
    this.lattice.draw(scene);
    this.node.dataset.step = String(content.first + index);
    this.back.ariaDisabled = String(index === 0);
    this.next.ariaDisabled = String(index === content.steps.length - 1);
    this.player.button.hidden = !shown.step.path.length;
    fill(this.counter, `Step ${content.first + index}`);
    fill(this.key, keyOf(scene));
    fill(this.detail, explanation(scene));
  }
}

/**
 * Returns the value of some JSON that comes as gzip in base 64.
 * @param {string} packed
 */
function unpacked(packed) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

/**
 * Builds the page. An address that ends in #light or #dark fixes its theme.
 * @param {HTMLElement} parent
 * @param {string} packed An `Embedded`.
 */
export async function start(parent, packed) {
  if (location.hash === "#light" || location.hash === "#dark") {
    document.body.classList.toggle("dark", location.hash === "#dark");
  } else {
    followSystemTheme();
  }
  const page = new EmbeddedSteps(await unpacked(packed));
  parent.className = "lens lens-embedded";
  parent.append(page.node);
  document.addEventListener("keydown", (event) => page.takeKey(event));
  page.draw();
}
