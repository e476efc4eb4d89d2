// The viewer's lattice, with its key and its menu. It is as large as the first screen allows.

import { menu, setOptions } from "../common/controls.js";
import { box, el, fill } from "../common/dom.js";
import { clamp } from "../common/numbers.js";
import { PROJECTOR } from "../common/presentation.js";
import { Lattice } from "../lattice/lattice.js";
import { PICTURED_ROWS } from "../lattice/lattice_sheet.js";
import { CONFIDENCE_HEIGHT, MARGINS, ROW_HEIGHT } from "../lattice/layout.js";
import { showKeys } from "./keys.js";
import { LatticeDialog } from "./lattice_dialog.js";
import { keyOf } from "./lattice_key.js";

// So many pixels under the lattice's key stay on the first screen.
const KEY_MARGIN = 2;
export const USUAL_ROWS = 5;
const FEWEST_ROWS = 4;
const MOST_ROWS = 16;

// In a wide window the lattice is a little larger.
const WIDE_WINDOW = 1700;
const WIDE_SCALE = 1.12;
// A presented lattice has this scale on a projector, and follows the window within these bounds.
const PROJECTOR_SCALE = 1.45;
const LEAST_ZOOM = 0.7;
const MOST_ZOOM = 3;

/**
 * What the other paths are, where their names do not say it.
 * @type {Record<string, string>}
 */
const PATH_MEANINGS = {
  "greedy walk": "the best score in each slot",
  "selector off": "each slot's first candidate",
  "K = 2": "only 2 candidates a slot",
  "K = 4": "only 4 candidates a slot",
  "K = 8": "only 8 candidates a slot",
  oracle: "the right token, if it is a candidate",
};

/**
 * Returns the scale of the lattice in this window.
 * @param {boolean} isPresenting
 */
function latticeScale(isPresenting) {
  if (isPresenting) {
    const zoom = Math.min(innerWidth / PROJECTOR.width, innerHeight / PROJECTOR.height);
    return PROJECTOR_SCALE * clamp(zoom, LEAST_ZOOM, MOST_ZOOM);
  }
  return innerWidth >= WIDE_WINDOW ? WIDE_SCALE : 1;
}

export class Board {
  showsAllRows = false;
  /** How many rows of candidates fit on the first screen, or 0 until that is measured. */
  fittingRows = 0;
  key = box("keys");

  /**
   * @param {object} viewer
   * @param {(token: TokenAt | null) => void} viewer.onPick
   * @param {(pointed: Pointed | null) => void} viewer.onPoint
   * @param {() => void} viewer.redraw
   * @param {() => void} viewer.onPathChange
   * @param {() => void} viewer.goToWorst
   * @param {() => string} viewer.pictureName Returns the name under which to save the lattice.
   */
  constructor(viewer) {
    this.viewer = viewer;
    this.lattice = new Lattice(viewer.onPick, viewer.onPoint);
    this.otherPath = el("select", {
      "aria-label": "Show another path",
      onchange: viewer.onPathChange,
    });
    this.allEdges = el("input", { type: "checkbox", onchange: viewer.redraw });
    this.allEdgesLabel = el("label", {}, this.allEdges, " Show every edge");
    this.allRows = el("input", { type: "checkbox", onchange: () => this.toggleRows() });
    this.allRowsLabel = el("label", {}, this.allRows, " Show every candidate");
    /** Holds the page's own items of the menu. */
    this.tools = box("menu-tools");
    this.menu = this.makeMenu();
    this.node = box("board", this.lattice.node, this.key);
  }

  /** Makes the menu of all that is rarely needed. It opens towards the side that has room. */
  makeMenu() {
    const { viewer } = this;
    const node = menu("More", [
      [
        "Go to the worst step",
        viewer.goToWorst,
        { title: "It missed the most tokens that were among its candidates (W)", "data-worst": "" },
      ],
      ["Save the lattice as a picture…", () => this.offerPicture()],
      ["Keyboard shortcuts", showKeys],
    ]);
    const options = box("menu-options", this.allRowsLabel, this.allEdgesLabel, this.otherPath);
    node.lastElementChild?.prepend(options, this.tools);
    node.addEventListener("click", () => {
      const isLow = node.getBoundingClientRect().top > innerHeight / 2;
      node.classList.toggle("lens-upward", isLow);
    });
    return node;
  }

  /** Opens the dialog that saves the lattice. Its rows do not depend on the window. */
  offerPicture() {
    const { scene } = this.lattice;
    if (scene) {
      const rows = this.showsAllRows ? Infinity : PICTURED_ROWS;
      new LatticeDialog({ ...scene, rows }, this.viewer.pictureName()).open();
    }
  }

  /**
   * Offers a trace's other paths, and chooses one if it is among them.
   * @param {string[]} names
   * @param {string} chosen
   */
  offerPaths(names, chosen) {
    const paths = names.map((name) => [
      name,
      name in PATH_MEANINGS ? `${name}: ${PATH_MEANINGS[name]}` : name,
    ]);
    setOptions(
      this.otherPath,
      [["", "Show another path…"], ...paths],
      names.includes(chosen) ? chosen : "",
    );
    this.otherPath.hidden = !names.length;
  }

  /** @param {boolean} hasWorst Whether the trace has a worst step to go to. */
  offerWorst(hasWorst) {
    this.menu.querySelector("[data-worst]")?.toggleAttribute("hidden", !hasWorst);
  }

  toggleRows() {
    this.showsAllRows = !this.showsAllRows;
    this.allRows.checked = this.showsAllRows;
    this.viewer.redraw();
  }

  /** Has the next drawing measure again how many rows fit. */
  forgetFit() {
    this.fittingRows = 0;
  }

  /**
   * Returns how many rows of candidates there is room for on the first screen, which may be none.
   * @param {Step} step
   * @param {HTMLElement | null} presenterBar The buttons under it, if it is presented.
   */
  roomInRows(step, presenterBar) {
    const scrolled = this.node.closest(".lens-presenting")?.scrollTop ?? scrollY;
    const top = this.lattice.node.getBoundingClientRect().top + scrolled;
    const bottom = innerHeight - (presenterBar ?? this.key).offsetHeight - KEY_MARGIN;
    const scale = latticeScale(presenterBar !== null);
    const margins = MARGINS + (step.confidence ? CONFIDENCE_HEIGHT : 0);
    return Math.floor(((bottom - top) / scale - margins) / ROW_HEIGHT);
  }

  /**
   * Takes as many rows as there is room for. Far from fitting, it might as well have the usual.
   * @param {number} room In rows.
   */
  fit(room) {
    this.fittingRows = room > 0 ? clamp(room, FEWEST_ROWS, MOST_ROWS) : USUAL_ROWS;
  }

  /**
   * Returns the part of a step's scene that the window and these controls decide.
   * @param {ShownStep} shown
   * @param {boolean} isPresenting
   */
  optionsFor({ note }, isPresenting) {
    const name = this.otherPath.value;
    const path = note.paths[name];
    return {
      scale: latticeScale(isPresenting),
      rows: this.showsAllRows ? Infinity : this.fittingRows || USUAL_ROWS,
      allEdges: this.allEdges.checked,
      other: path ? { name, ...path } : undefined,
    };
  }

  /** @param {Scene} scene */
  draw(scene) {
    const { step } = scene;
    this.lattice.draw(scene);
    this.allRowsLabel.hidden = (step.candidates?.[0]?.length ?? 0) <= this.fittingRows;
    this.allEdgesLabel.hidden = !step.scores;
    fill(this.key, keyOf(scene));
  }
}
