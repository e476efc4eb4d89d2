// The one diagram of a step, which the middle chapters move through.

import { box, el, fill, svg } from "../common/dom.js";
import { clamp } from "../common/numbers.js";
import { draftsOf } from "./drafts.js";
import { lastWords, passage } from "./passage.js";
import { STAGES } from "./stages/stages.js";

/** @import { Line, Part, Room } from "./stages/stage.js" */

const PIXELS_AN_EM = 24;
const WIDE_ROOM = { width: 1216, height: 420, isNarrow: false };
/** With less width than this, the picture stands upright, and is as tall as the screen allows. */
const LEAST_WIDE = 1150;
const UPRIGHT = { widest: 620, lowest: 510, tallest: 700 };
/** The height that the title, the words and the buttons take on a phone. */
const PHONE_FRAME_HEIGHT = 540;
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

/**
 * Returns the lines of text that stand over a stage.
 * @param {FollowedStep} step
 * @param {string} stage
 * @returns {Parameters<typeof passage>}
 */
function passageLines(step, stage) {
  const answer = [lastWords(step.before, CONTEXT_LENGTH), el("b", {}, ` ${step.anchor}`)];
  switch (stage) {
    case "passes":
      return [
        ["Question", step.question],
        ["Answer so far", [...answer, " …"]],
      ];
    case "scores":
      return [["With the picks", [...answer, picksBefore(step, step.rescue.taken)]]];
    case "other scores":
      return [["With the picks", [...answer, picksBefore(step, step.rescue.other)]]];
    case "verdict":
      return [["Answer now", [...answer, ...gainedTokens(step)]]];
    default:
      return [["Answer so far", [...answer, " …"]]];
  }
}

/**
 * Returns the text of the slots before the rescued one, ending in the token that the sums follow.
 * @param {FollowedStep} step
 * @param {Sums} sums
 */
function picksBefore(step, sums) {
  const lastSlot = step.rescue.slot - 1;
  const picks = [...draftsOf(step).slice(0, lastSlot), step.candidates[lastSlot][sums.after].token];
  return ` ${picks.join(" ")} …`;
}

/**
 * Makes the tokens that the step adds to the answer: its accepted drafts, and the target's own.
 * @param {FollowedStep} step
 */
function gainedTokens({ wanted, accepted }) {
  return wanted
    .slice(0, accepted + 1)
    .map((token, slot) =>
      el("span", { class: slot < accepted ? "lens-draft" : "lens-correction" }, ` ${token}`),
    );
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
    fill(this.text, passage(...passageLines(this.step, stage)));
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
    const scale = PIXELS_AN_EM / fontSize;
    const width = Math.floor(this.node.clientWidth * scale);
    if (width >= LEAST_WIDE) {
      return { ...WIDE_ROOM, width: Math.min(width, WIDE_ROOM.width) };
    }
    const height = clamp(innerHeight * scale - PHONE_FRAME_HEIGHT, UPRIGHT.lowest, UPRIGHT.tallest);
    return { width: Math.min(width, UPRIGHT.widest), height, isNarrow: true };
  }
}
