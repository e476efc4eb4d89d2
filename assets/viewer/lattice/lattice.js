// A lattice on the page: one SVG, clicks on it, and saving it.

import { box, download, svg } from "../common/dom.js";
import { FONT } from "../common/palette.js";
import { look, onLookChange } from "../common/theme.js";
import { drawing } from "./drawing.js";

const ruler = /** @type {CanvasRenderingContext2D} */ (
  document.createElement("canvas").getContext("2d")
);
/** @type {Map<string, number>} */
const widths = new Map();

/** @param {string} label */
function measure(label) {
  if (!widths.has(label)) {
    ruler.font = `600 100px ${FONT}`;
    widths.set(label, ruler.measureText(label).width / 100);
  }
  return widths.get(label) ?? 0;
}

/** Elements that stay on the page between steps, so that a draw writes only what differs. */
class Layer {
  node = svg("g");
  /** @type {{ node: Element, shape: Shape }[]} */ cells = [];

  /** @param {string} tag */
  constructor(tag) {
    this.tag = tag;
  }

  /** All shapes of a layer have the same attributes. @param {Shape[]} shapes */
  draw(shapes) {
    this.cells.splice(shapes.length).forEach(({ node }) => node.remove());
    shapes.forEach((shape, index) => {
      const cell = (this.cells[index] ??= {
        node: this.node.appendChild(svg(this.tag)),
        shape: {},
      });
      for (const name in shape) {
        if (shape[name] === cell.shape[name]) continue;
        if (name === "text") cell.node.textContent = String(shape.text);
        else cell.node.setAttribute(name, String(shape[name]));
      }
      cell.shape = shape;
    });
  }
}

export class Lattice {
  layers = {
    lines: new Layer("path"),
    boxes: new Layer("rect"),
    texts: new Layer("text"),
    badges: new Layer("path"),
  };
  picture = svg("svg");
  node = box("lattice", this.picture);
  available = 0;
  /** @type {Scene | null} */ scene = null;

  /** @param {(token: TokenAt | null) => void} [onPick] */
  constructor(onPick) {
    const common = {
      role: "img",
      "font-family": FONT,
      "text-anchor": "middle",
      style: "white-space:pre",
    };
    for (const [name, value] of Object.entries(common)) this.picture.setAttribute(name, value);
    this.picture.append(...Object.values(this.layers).map((layer) => layer.node));
    const dataAt = (/** @type {Event} */ event) => /** @type {SVGElement} */ (event.target).dataset;
    this.node.classList.toggle("lens-pickable", Boolean(onPick));
    this.node.onmouseover = (event) => (this.node.title = dataAt(event).label ?? "");
    this.picture.addEventListener("click", (event) => {
      const { slot, id } = dataAt(event);
      onPick?.(Number(id) >= 0 ? { slot: Number(slot), id: Number(id) } : null);
    });
    this.release = onLookChange(this.node, () => {
      this.available = this.node.clientWidth;
      if (this.scene) this.draw(this.scene);
    });
  }

  /** @param {Scene} scene */
  draw(scene) {
    this.scene = scene;
    if (!(this.available ||= this.node.clientWidth)) return;
    const shapes = drawing(scene, this.available, look(), measure);
    for (const name of /** @type {const} */ (["lines", "boxes", "texts", "badges"]))
      this.layers[name].draw(shapes[name]);
    this.picture.setAttribute("width", String(Math.floor(shapes.width)));
    this.picture.setAttribute("height", String(Math.ceil(shapes.height)));
    this.picture.setAttribute(
      "aria-label",
      `Token lattice. ${scene.reveal ? "" : scene.note.sentence}`,
    );
    if (shapes.width > this.available) this.follow(shapes.centre);
  }

  /** A long block scrolls sideways, if the place that matters is near an edge. @param {number} x */
  follow(x) {
    const place = (x - this.node.scrollLeft) / this.available;
    if (place < 0.2 || place > 0.8) this.node.scrollLeft = x - this.available / 2;
  }

  /** What is on the page, on its paper. */
  svg() {
    const [copy, paper] = [/** @type {SVGElement} */ (this.picture.cloneNode(true)), svg("rect")];
    for (const [key, value] of Object.entries({
      width: "100%",
      height: "100%",
      fill: look().paper,
    }))
      paper.setAttribute(key, value);
    copy.prepend(paper);
    copy.setAttribute(
      "viewBox",
      `0 0 ${copy.getAttribute("width")} ${copy.getAttribute("height")}`,
    );
    return new XMLSerializer().serializeToString(copy);
  }

  /** @param {string} name @param {"svg" | "png"} format */
  async save(name, format) {
    const text = new Blob([this.svg()], { type: "image/svg+xml" });
    download(`${name}.${format}`, format === "svg" ? text : await pixels(text));
  }
}

/** At twice the size. @param {Blob} picture */
async function pixels(picture) {
  const image = new Image();
  image.src = URL.createObjectURL(picture);
  await image.decode();
  const canvas = new OffscreenCanvas(2 * image.width, 2 * image.height);
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  URL.revokeObjectURL(image.src);
  return canvas.convertToBlob();
}
