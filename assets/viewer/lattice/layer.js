// SVG elements that are kept from one drawing to the next.

import { svg } from "../common/dom.js";

/** Elements that stay on the page between steps, so that a draw writes only what differs. */
export class Layer {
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
