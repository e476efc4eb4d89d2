// The one diagram of a step, which the middle chapters move through.

import { box, el, fill, svg } from "../common/dom.js";
import { lastWords, passage } from "./passage.js";
import { STAGES } from "./stages/stages.js";

/** @import { Line, Part, Room } from "./stages/stage.js" */

const PIXELS_AN_EM = 24;
/** The picture's width on a projector. With less room than the least, it stands upright. */
const WIDE = { most: 1216, least: 1150 };
const WIDEST_UPRIGHT = 620;
/** So many characters of the answer so far are shown. */
const CONTEXT_LENGTH = 20;

/**
 * Returns a length on the slide, as it is designed, in em.
 * @param {number} pixels
 */
function em(pixels) {
  return `${pixels / PIXELS_AN_EM}em`;
}

/**
 * Elements that stay on the page for as long as their keys do, so that they glide to new places.
 * @template {Part | Line} Item
 * @template {HTMLElement | SVGElement} ItemNode
 */
class KeyedNodes {
  /** @type {Map<string, ItemNode>} */
  nodes = new Map();

  /**
   * @param {Element} parent
   * @param {() => ItemNode} create
   * @param {(node: ItemNode, item: Item) => void} update
   */
  constructor(parent, create, update) {
    this.parent = parent;
    this.create = create;
    this.update = update;
  }

  /** @param {Item[]} items */
  draw(items) {
    const keys = new Set(items.map((item) => item.key));
    for (const [key, node] of this.nodes) {
      if (!keys.has(key)) {
        node.remove();
        this.nodes.delete(key);
      }
    }
    for (const item of items) {
      const node = this.nodes.get(item.key) ?? this.parent.appendChild(this.create());
      this.nodes.set(item.key, node);
      node.setAttribute("class", item.kind.replace(/\S+/g, "lens-is-$&"));
      node.style.setProperty("--delay", `${item.delay ?? 0}s`);
      this.update(node, item);
    }
  }
}

/**
 * @param {HTMLElement} node
 * @param {Part} part
 */
function updatePart(node, { x, y, width, height, text, share, isSubject }) {
  node.style.left = em(x);
  node.style.top = em(y);
  node.style.width = em(width);
  node.style.height = em(height);
  node.style.setProperty("--share", String(share ?? 0));
  node.toggleAttribute("data-subject", Boolean(isSubject));
  fill(node, text && el("span", {}, text));
}

/**
 * @param {SVGElement} node
 * @param {Line} line
 */
function updateLine(node, { path, width }) {
  node.setAttribute("d", path);
  node.setAttribute("stroke-width", String(width));
}

export class StepScene {
  text = el("div");
  drawing = svg("svg");
  picture = box("diagram", this.drawing);
  node = box("walkthrough", this.text, this.picture);
  parts = new KeyedNodes(this.picture, () => el("div"), updatePart);
  lines = new KeyedNodes(this.drawing, () => svg("path"), updateLine);
  /** The name of the stage on screen. */
  stageName = "";

  /** @param {FollowedStep} step */
  constructor(step) {
    this.step = step;
    new ResizeObserver(() => this.draw()).observe(this.text);
  }

  /** @param {Beat} beat */
  show({ stage }) {
    this.stageName = stage;
    /** @type {Parameters<typeof passage>} */
    const lines = [["Answer so far", this.answerSoFar()]];
    if (stage === "passes") {
      lines.unshift(["Question", this.step.question]);
    }
    fill(this.text, passage(...lines));
    this.draw();
  }

  /** Draws the stage to fit the room that it has now. */
  draw() {
    if (!this.node.clientWidth) {
      return;
    }
    const stage = STAGES[this.stageName](this.step, this.room());
    this.picture.style.width = em(stage.width);
    this.picture.style.height = em(stage.height);
    this.drawing.setAttribute("viewBox", `0 0 ${stage.width} ${stage.height}`);
    this.parts.draw(stage.parts);
    this.lines.draw(stage.lines);
  }

  /** @returns {Room} */
  room() {
    const fontSize = parseFloat(getComputedStyle(this.node).fontSize);
    const width = Math.floor((this.node.clientWidth / fontSize) * PIXELS_AN_EM);
    const isNarrow = width < WIDE.least;
    return { isNarrow, width: Math.min(width, isNarrow ? WIDEST_UPRIGHT : WIDE.most) };
  }

  /** Returns the end of the answer up to the anchor, and then the step's tokens if it is over. */
  answerSoFar() {
    const { before, anchor, wanted, accepted } = this.step;
    const gained = this.stageName === "verdict" ? wanted.slice(0, accepted + 1) : [];
    const spans = gained.map((token, slot) =>
      el("span", { class: slot < accepted ? "lens-draft" : "lens-correction" }, ` ${token}`),
    );
    return [lastWords(before, CONTEXT_LENGTH), " ", el("b", {}, anchor), ...spans];
  }
}
