// The one diagram of a step, which the middle chapters move through.

import { box, el, fill, svg } from "../common/dom.js";
import { ending, passage } from "./passage.js";
import { Stage, WIDTH } from "./stages.js";

const em = (/** @type {number} */ pixels) => `${pixels / 24}em`;

/**
 * Keep the elements whose keys stay, so that they glide.
 * @template {{ key: string, kind: string, delay?: number }} Item @template {HTMLElement | SVGElement} Node
 * @param {Element} parent @param {Map<string, Node>} nodes @param {Item[]} items @param {() => Node} make @param {(node: Node, item: Item) => void} update
 */
function join(parent, nodes, items, make, update) {
  const keys = new Set(items.map(({ key }) => key));
  for (const [key, node] of nodes) if (!keys.has(key)) (node.remove(), nodes.delete(key));
  for (const item of items) {
    const node = nodes.get(item.key) ?? parent.appendChild(make());
    nodes.set(item.key, node);
    node.setAttribute("class", item.kind.replace(/\S+/g, "lens-is-$&"));
    node.style.setProperty("--delay", `${item.delay ?? 0}s`);
    update(node, item);
  }
}

export class StepScene {
  /** @type {Map<string, HTMLElement>} */ parts = new Map();
  /** @type {Map<string, SVGElement>} */ lines = new Map();
  text = el("div");
  drawing = svg("svg");
  picture = box("diagram", this.drawing);
  node = box("walkthrough", this.text, el("div", { class: "lens-sideways" }, this.picture));

  /** @param {Lesson["step"]} step */
  constructor(step) {
    this.step = step;
  }

  /** @param {Beat} beat */
  show({ stage: name }) {
    const { step } = this;
    const { parts, lines, height, opening } = new Stage(step, name);
    const gained =
      name !== "verdict"
        ? []
        : [...step.wanted.slice(0, step.accepted + 1).entries()].map(([slot, token]) =>
            el(
              "span",
              { class: slot < step.accepted ? "lens-draft" : "lens-correction" },
              ` ${token}`,
            ),
          );
    const sofar = [
      ending(step.before, gained.length ? 20 : 58),
      " ",
      el("b", {}, step.anchor),
      ...gained,
    ];
    fill(
      this.text,
      opening
        ? passage(["Question", step.question], ["Answer so far", step.before])
        : passage(["Answer so far", sofar]),
    );
    Object.assign(this.picture.style, { width: em(WIDTH), height: em(height) });
    this.drawing.setAttribute("viewBox", `0 0 ${WIDTH} ${height}`);
    join(
      this.picture,
      this.parts,
      parts,
      () => /** @type {HTMLElement} */ (el("div")),
      (node, { x, y, w, h, text, share }) => {
        Object.assign(node.style, { left: em(x), top: em(y), width: em(w), height: em(h) });
        node.style.setProperty("--share", String(share ?? 0));
        fill(node, text && el("span", {}, text));
      },
    );
    join(
      this.drawing,
      this.lines,
      lines,
      () => svg("path"),
      (node, { d, width }) => {
        node.setAttribute("d", d);
        node.setAttribute("stroke-width", String(width));
      },
    );
  }
}
