// A lattice on the page: one SVG, clicks on it, and saving it.

import { box, download, svg } from "../common/dom.js";
import { FONT } from "../common/palette.js";
import { currentLook, onLookChange } from "../common/theme.js";
import { drawing } from "./drawing.js";

const RULER_FONT_SIZE = 100;
/** A lattice scrolls when the place that matters is within this share of its width from a side. */
const SCROLL_MARGIN = 0.2;
const PNG_SCALE = 2;

const ruler = /** @type {CanvasRenderingContext2D} */ (
  document.createElement("canvas").getContext("2d")
);
/** @type {Map<string, number>} */
const labelWidths = new Map();

/**
 * Returns a label's width at font size 1.
 * @param {string} label
 */
function measure(label) {
  let width = labelWidths.get(label);
  if (width === undefined) {
    ruler.font = `600 ${RULER_FONT_SIZE}px ${FONT}`;
    width = ruler.measureText(label).width / RULER_FONT_SIZE;
    labelWidths.set(label, width);
  }
  return width;
}

/**
 * Returns the step, its note and its labels, from a step that was sent on its own.
 * @param {OneStep} oneStep
 */
export function unpackStep({ manner, page }) {
  return { step: page.steps[0], note: page.notes[0], labels: page.labels, manner };
}

/** Elements that stay on the page between steps, so that a draw writes only what differs. */
class Layer {
  node = svg("g");
  /** @type {{ node: Element, shape: Shape }[]} */
  drawn = [];

  /** @param {string} tag */
  constructor(tag) {
    this.tag = tag;
  }

  /**
   * Makes the layer show these shapes, which must all have the same attributes.
   * @param {Shape[]} shapes
   */
  draw(shapes) {
    for (const { node } of this.drawn.splice(shapes.length)) {
      node.remove();
    }
    shapes.forEach((shape, index) => {
      this.drawn[index] ??= { node: this.node.appendChild(svg(this.tag)), shape: {} };
      const element = this.drawn[index];
      writeChanges(element.node, element.shape, shape);
      element.shape = shape;
    });
  }
}

/**
 * Writes into an element what differs between the shape that it has and the one that it is to have.
 * @param {Element} node
 * @param {Shape} before
 * @param {Shape} after
 */
function writeChanges(node, before, after) {
  for (const name in after) {
    if (after[name] === before[name]) {
      continue;
    }
    if (name === "text") {
      node.textContent = String(after.text);
    } else {
      node.setAttribute(name, String(after[name]));
    }
  }
}

export class Lattice {
  layers = {
    lines: new Layer("path"),
    boxes: new Layer("rect"),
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

  /** @param {(token: TokenAt | null) => void} [onPick] Gets null for a click beside the tokens. */
  constructor(onPick) {
    this.picture.append(...Object.values(this.layers).map((layer) => layer.node));
    this.node.classList.toggle("lens-pickable", Boolean(onPick));
    this.node.onmouseover = (event) => {
      this.node.title = dataUnder(event).label ?? "";
    };
    this.picture.addEventListener("click", (event) => onPick?.(tokenUnder(event)));
    /** Stops it from following the page's width and theme. */
    this.release = onLookChange(this.node, () => this.redraw());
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
    this.scene = scene;
    this.availableWidth ||= this.node.clientWidth;
    if (!this.availableWidth) {
      return;
    }
    const shapes = drawing(scene, this.availableWidth, currentLook(), measure);
    this.layers.lines.draw(shapes.lines);
    this.layers.boxes.draw(shapes.boxes);
    this.layers.texts.draw(shapes.texts);
    this.layers.badges.draw(shapes.badges);
    const sentence = scene.reveal ? "" : scene.note.sentence;
    this.picture.setAttribute("width", String(Math.floor(shapes.width)));
    this.picture.setAttribute("height", String(Math.ceil(shapes.height)));
    this.picture.setAttribute("aria-label", `Token lattice. ${sentence}`);
    if (shapes.width > this.availableWidth) {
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

  /** Returns the text of an SVG file with what is on the page, on the theme's background. */
  toSvg() {
    const copy = /** @type {SVGElement} */ (this.picture.cloneNode(true));
    const size = `${copy.getAttribute("width")} ${copy.getAttribute("height")}`;
    copy.prepend(svg("rect", { width: "100%", height: "100%", fill: currentLook().paper }));
    copy.setAttribute("viewBox", `0 0 ${size}`);
    return new XMLSerializer().serializeToString(copy);
  }

  /**
   * Saves the picture as a file.
   * @param {string} name
   * @param {"svg" | "png"} format
   */
  async save(name, format) {
    const svgFile = new Blob([this.toSvg()], { type: "image/svg+xml" });
    const file = format === "svg" ? svgFile : await toPng(svgFile);
    download(`${name}.${format}`, file);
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

/** @param {Blob} svgFile */
async function toPng(svgFile) {
  const image = new Image();
  image.src = URL.createObjectURL(svgFile);
  await image.decode();
  const canvas = new OffscreenCanvas(PNG_SCALE * image.width, PNG_SCALE * image.height);
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  URL.revokeObjectURL(image.src);
  return canvas.convertToBlob();
}
