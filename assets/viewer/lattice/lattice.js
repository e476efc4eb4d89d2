// A lattice on the page: one SVG, and pointing at it.

import { box, svg } from "../common/dom.js";
import { FONT } from "../common/palette.js";
import { currentLook, onLookChange } from "../common/theme.js";
import { drawing } from "./drawing.js";
import { edgeAt } from "./edges.js";
import { Layer } from "./layer.js";
import { followMouse } from "./mouse.js";
import { measure } from "./ruler.js";

/** A lattice scrolls when the place that matters is within this share of its width from a side. */
const SCROLL_MARGIN = 0.2;

/**
 * Returns the step, its note and its labels, from a step that was sent on its own.
 * @param {OneStep} oneStep
 */
export function unpackStep({ manner, page }) {
  return { step: page.steps[0], note: page.notes[0], labels: page.labels, manner };
}

export class Lattice {
  layers = {
    lines: new Layer("path"),
    boxes: new Layer("rect"),
    bars: new Layer("line"),
    texts: new Layer("text"),
    badges: new Layer("path"),
  };
  picture = svg("svg", {
    role: "img",
    "font-family": FONT,
    "text-anchor": "middle",
    style: "white-space:pre",
  });
  node = box("lattice", this.picture);
  availableWidth = 0;
  /** @type {Scene | null} */
  scene = null;
  /** @type {Drawing | null} */
  shapes = null;

  /**
   * @param {(token: TokenAt | null) => void} [onPick] Gets null for a click on the background.
   * @param {(pointed: Pointed | null) => void} [onPoint] Gets what the mouse is over, or the edge
   *   that was tapped.
   */
  constructor(onPick, onPoint) {
    const { picture } = this;
    picture.append(...Object.values(this.layers).map((layer) => layer.node));
    this.node.classList.toggle("lens-pickable", Boolean(onPick));
    this.node.onmouseover = (event) => {
      this.node.title = dataUnder(event).label ?? "";
    };
    picture.addEventListener("click", (event) => {
      const token = tokenUnder(event);
      const edge = token ? null : this.edgeUnder(event);
      onPoint?.(edge);
      if (!edge) {
        onPick?.(token);
      }
    });
    followMouse(
      picture,
      (event) => onPoint?.(this.pointedUnder(event)),
      () => onPoint?.(null),
    );
    /** Stops it from following the page's width and theme. */
    this.release = onLookChange(this.node, () => this.redraw());
  }

  /**
   * Returns the candidate or the edge under the pointer, if there is one.
   * @param {MouseEvent} event
   */
  pointedUnder(event) {
    const token = tokenUnder(event);
    return token ? { slot: token.slot, toId: token.id } : this.edgeUnder(event);
  }

  /** @param {MouseEvent} event */
  edgeUnder({ clientX, clientY }) {
    const { left, top } = this.picture.getBoundingClientRect();
    return edgeAt(this.shapes?.curves ?? [], clientX - left, clientY - top);
  }

  redraw() {
    this.availableWidth = this.node.clientWidth;
    if (this.scene) {
      this.draw(this.scene);
    }
  }

  /**
   * Shows a step. A hidden lattice draws it once it has a width.
   * @param {Scene} scene
   */
  draw(scene) {
    const isSameStep = this.scene?.step === scene.step;
    this.scene = scene;
    this.availableWidth ||= this.node.clientWidth;
    if (!this.availableWidth) {
      return;
    }
    const shapes = drawing(scene, this.availableWidth, currentLook(), measure);
    const hasMoved = !isSameStep || shapes.centre !== this.shapes?.centre;
    this.shapes = shapes;
    this.layers.lines.draw(shapes.lines);
    this.layers.boxes.draw(shapes.boxes);
    this.layers.bars.draw(shapes.bars);
    this.layers.texts.draw(shapes.texts);
    this.layers.badges.draw(shapes.badges);
    const sentence = scene.reveal ? "" : scene.note.sentence;
    const width = Math.floor(shapes.width);
    const height = Math.ceil(shapes.height);
    this.picture.setAttribute("width", String(width));
    this.picture.setAttribute("height", String(height));
    this.picture.setAttribute("viewBox", `0 0 ${width} ${height}`);
    this.picture.setAttribute("aria-label", `Token lattice. ${sentence}`);
    if (shapes.width > this.availableWidth && hasMoved) {
      this.keepInSight(shapes.centre);
    }
  }

  /**
   * Scrolls a long block sideways, if this x is near a side.
   * @param {number} x
   */
  keepInSight(x) {
    const share = (x - this.node.scrollLeft) / this.availableWidth;
    if (share < SCROLL_MARGIN || share > 1 - SCROLL_MARGIN) {
      this.node.scrollLeft = x - this.availableWidth / 2;
    }
  }
}

/**
 * Returns the `data-` attributes of the shape under the pointer.
 * @param {Event} event
 */
function dataUnder(event) {
  return /** @type {SVGElement} */ (event.target).dataset;
}

/**
 * Returns the token under the pointer, or null if there is none that can be selected.
 * @param {Event} event
 */
function tokenUnder(event) {
  const { slot, id } = dataUnder(event);
  return Number(id) >= 0 ? { slot: Number(slot), id: Number(id) } : null;
}
