// The transition matrix of one slot. What is pointed at in it is lit in the lattice, and back.

import { box, el, fill, remark, svg, token } from "../common/dom.js";
import { fixed } from "../common/numbers.js";
import { explained } from "../common/terms.js";
import { currentLook } from "../common/theme.js";
import { Layer } from "../lattice/layer.js";
import { followMouse } from "../lattice/mouse.js";
import { measure } from "../lattice/ruler.js";
import { colourOf, MatrixDrawing } from "./matrix_drawing.js";
import { matrixCaption, matrixTitle } from "./matrix_files.js";
import { matrixSlot } from "./pointing.js";
import { Transitions } from "./transitions.js";

/**
 * By how many rows and columns each key moves.
 * @type {Record<string, [number, number]>}
 */
const MOVES = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

/**
 * Returns what the matrix lights: what is pointed at, or else the selected candidate's column.
 * @param {Scene} scene
 * @returns {Pointed | null}
 */
function litIn({ pointed, focus }) {
  return pointed ?? (focus ? { slot: focus.slot, toId: focus.id } : null);
}

/**
 * Makes the scale of the colours.
 * @param {number} largest
 */
function scaleOf(largest) {
  const stops = [-largest, 0, largest].map((term) => colourOf(term, largest));
  const size = fixed(largest, largest < 1 ? 2 : 1);
  return [
    box("row", el("span", {}, "takes away"), el("span", {}, "adds")),
    el("i", { style: `background:linear-gradient(to right,${stops.join(",")})` }),
    box("row", el("span", {}, `−${size}`), el("span", {}, "0"), el("span", {}, `+${size}`)),
  ];
}

/**
 * Makes the figures of a pair, or says that it has none.
 * @param {Scene} scene
 * @param {Transitions} transitions
 * @param {Pointed | null} lit A row or a column is completed from the drafted pair.
 */
function readoutOf({ labels, manner }, transitions, lit) {
  const fromId = lit?.fromId ?? transitions.drafted.fromId;
  const toId = lit?.toId ?? transitions.drafted.toId;
  const pair = el("p", {}, token(labels[fromId]), " then ", token(labels[toId]));
  const scores = transitions.scoresOf(fromId, toId);
  if (!scores) {
    return [pair, remark("One of these is no candidate, so the pair has no cell.")];
  }
  const rows = [
    ["own score", fixed(scores.alone)],
    [`+ ${manner.pairScorer}`, fixed(scores.added)],
    ["= transition score", fixed(scores.total)],
  ];
  return [
    pair,
    rows.map(([name, figure]) => box("row", el("span", {}, name), el("b", {}, figure))),
  ];
}

export class Matrix {
  layers = {
    cells: new Layer("rect"),
    frames: new Layer("rect"),
    titles: new Layer("text"),
    tokens: new Layer("text"),
  };
  picture = svg("svg", { style: "white-space:pre" });
  grid = el(
    "div",
    {
      class: "lens-matrix-grid",
      tabindex: 0,
      role: "application",
      "aria-label": "Transition matrix. The arrow keys move from cell to cell.",
    },
    this.picture,
  );
  title = el("h4");
  caption = remark();
  scale = box("scale");
  readout = box("readout");
  node = el(
    "section",
    { class: "lens-matrix", hidden: "" },
    this.title,
    this.caption,
    box(
      "matrix-body",
      this.grid,
      box(
        "matrix-key",
        this.scale,
        this.readout,
        remark("Point at a cell to light its edge in the lattice, or at an edge to find its cell."),
      ),
    ),
  );
  availableWidth = 0;
  isLitByKeys = false;
  /** @type {MatrixDrawing | null} */
  drawing = null;
  /** @type {Pointed | null} */
  lit = null;

  /** @param {(pointed: Pointed | null) => void} onPoint */
  constructor(onPoint) {
    const { grid, picture } = this;
    this.onPoint = onPoint;
    for (const [name, layer] of Object.entries(this.layers)) {
      layer.node.dataset.layer = name;
      picture.append(layer.node);
    }
    followMouse(
      picture,
      (event) => this.pointUnder(event),
      () => onPoint(null),
    );
    picture.addEventListener("click", (event) => this.pointUnder(event));
    grid.onkeydown = (event) => this.handleKey(event);
    grid.onfocus = () => this.followFocus(true);
    grid.onblur = () => this.followFocus(false);
  }

  /** @param {Pointed | null | undefined} pointed */
  point(pointed) {
    this.onPoint(pointed ? { ...pointed, isInMatrix: true } : null);
  }

  /** @param {MouseEvent} event */
  pointUnder({ clientX, clientY }) {
    const { left, top } = this.picture.getBoundingClientRect();
    this.isLitByKeys = false;
    this.point(this.drawing?.at(clientX - left, clientY - top));
  }

  /**
   * Lights a cell when the keyboard arrives, and reads the figures out until it leaves.
   * @param {boolean} hasFocus
   */
  followFocus(hasFocus) {
    this.readout.ariaLive = hasFocus ? "polite" : "off";
    if (hasFocus && this.grid.matches(":focus-visible")) {
      this.move(0, 0);
    } else if (!hasFocus && this.isLitByKeys) {
      // A tapped cell stays lit, or the lattice would move under the next tap.
      this.point(null);
    }
  }

  /** @param {KeyboardEvent} event */
  handleKey(event) {
    if (event.key in MOVES && !event.altKey) {
      event.preventDefault();
      event.stopPropagation(); // elsewhere the arrows change the step
      this.move(...MOVES[event.key]);
    }
  }

  /**
   * @param {number} byRows
   * @param {number} byColumns
   */
  move(byRows, byColumns) {
    if (!this.drawing) {
      return;
    }
    const { transitions } = this.drawing;
    const start = {
      slot: transitions.slot,
      fromId: this.lit?.fromId ?? transitions.drafted.fromId,
      toId: this.lit?.toId ?? transitions.drafted.toId,
    };
    this.isLitByKeys = true;
    this.point(transitions.cellBeside(start, byRows, byColumns));
  }

  /**
   * Shows the transitions into the slot in question, or nothing if there are none.
   * @param {Scene} scene
   */
  draw(scene) {
    const slot = matrixSlot(scene);
    const transitions = slot === null ? null : Transitions.into(scene, slot);
    this.node.hidden = !transitions;
    if (!transitions) {
      this.drawing = null;
      return;
    }
    const { layers, picture } = this;
    const look = currentLook();
    const drawing = new MatrixDrawing(transitions, this.availableWidth);
    const lit = litIn(scene);
    this.drawing = drawing;
    this.lit = lit?.slot === slot ? lit : null;
    picture.setAttribute("width", String(drawing.width));
    picture.setAttribute("height", String(drawing.height));
    layers.cells.draw(drawing.cells());
    layers.frames.draw(drawing.frames(this.lit, look));
    layers.titles.draw(drawing.titles(look));
    layers.tokens.draw(drawing.tokens(scene.labels, this.lit, look, measure));
    fill(this.title, explained(matrixTitle(transitions)));
    fill(this.caption, explained(matrixCaption(scene, transitions, "The drafted pair is framed.")));
    fill(this.scale, scaleOf(transitions.largest));
    fill(this.readout, ...readoutOf(scene, transitions, this.lit));
  }
}
