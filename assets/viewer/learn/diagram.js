// The one diagram of a step, which the middle chapters move through.

import { box, el, fill, svg } from "../common/dom.js";
import { lastWords, passage } from "./passage.js";
import { WIDTH } from "./stages/stage.js";
import { buildStage } from "./stages/stages.js";

/** @import { Line, Part } from "./stages/stage.js" */

const PIXELS_AN_EM = 24;
// So many characters of the answer so far are shown: fewer when the step's own tokens follow.
const CONTEXT_LENGTH = 58;
const SHORT_CONTEXT_LENGTH = 20;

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
function updatePart(node, { x, y, width, height, text, share }) {
  node.style.left = em(x);
  node.style.top = em(y);
  node.style.width = em(width);
  node.style.height = em(height);
  node.style.setProperty("--share", String(share ?? 0));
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
  node = box("walkthrough", this.text, el("div", { class: "lens-sideways" }, this.picture));
  parts = new KeyedNodes(this.picture, () => el("div"), updatePart);
  lines = new KeyedNodes(this.drawing, () => svg("path"), updateLine);

  /** @param {Lesson["step"]} step */
  constructor(step) {
    this.step = step;
  }

  /** @param {Beat} beat */
  show({ stage: name }) {
    const { step } = this;
    const stage = buildStage(step, name);
    if (stage.showsQuestion) {
      fill(this.text, passage(["Question", step.question], ["Answer so far", step.before]));
    } else {
      fill(this.text, passage(["Answer so far", this.answerSoFar(name === "verdict")]));
    }
    this.picture.style.width = em(WIDTH);
    this.picture.style.height = em(stage.height);
    this.drawing.setAttribute("viewBox", `0 0 ${WIDTH} ${stage.height}`);
    this.parts.draw(stage.parts);
    this.lines.draw(stage.lines);
  }

  /**
   * Returns the end of the answer up to the anchor, and then the step's own tokens if it is over.
   * @param {boolean} isOver
   */
  answerSoFar(isOver) {
    const { before, anchor, wanted, accepted } = this.step;
    const gained = isOver ? wanted.slice(0, accepted + 1) : [];
    const spans = gained.map((token, slot) =>
      el("span", { class: slot < accepted ? "lens-draft" : "lens-correction" }, ` ${token}`),
    );
    const context = lastWords(before, gained.length ? SHORT_CONTEXT_LENGTH : CONTEXT_LENGTH);
    return [context, " ", el("b", {}, anchor), ...spans];
  }
}
