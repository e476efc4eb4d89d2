// The viewer's lattice, with the controls under it. It is as large as the first screen allows.

import { button, menu, setOptions } from "../common/controls.js";
import { box, el } from "../common/dom.js";
import { clamp } from "../common/numbers.js";
import { COLOURS } from "../common/palette.js";
import { Lattice } from "../lattice/lattice.js";
import { CONFIDENCE_HEIGHT, MARGINS, ROW_HEIGHT } from "../lattice/layout.js";

/** So many pixels under the lattice should be on the first screen. */
const FOOTER_HEIGHT = 44;
const FEWEST_ROWS = 5;
const MOST_ROWS = 16;

// In a wide window the lattice is a little larger.
const WIDE_WINDOW = 1700;
const WIDE_SCALE = 1.12;
// A presented lattice has this scale on a projector, and follows the window within these bounds.
const PROJECTOR = { width: 1280, height: 720, scale: 1.45 };
const LEAST_ZOOM = 0.7;
const MOST_ZOOM = 3;

/**
 * Returns the scale of the lattice in this window.
 * @param {boolean} isPresenting
 */
function latticeScale(isPresenting) {
  if (isPresenting) {
    const zoom = Math.min(innerWidth / PROJECTOR.width, innerHeight / PROJECTOR.height);
    return PROJECTOR.scale * clamp(zoom, LEAST_ZOOM, MOST_ZOOM);
  }
  return innerWidth >= WIDE_WINDOW ? WIDE_SCALE : 1;
}

/**
 * Makes an entry of the key to the badges.
 * @param {string} sign
 * @param {string} name
 * @param {string} colour
 */
function badgeKey(sign, name, colour) {
  return el("span", {}, el("b", { style: `color:${colour}` }, sign), ` ${name}`);
}

export class Board {
  showsAllRows = false;
  /** How many rows of candidates fit on the first screen, or 0 until that is measured. */
  fittingRows = 0;

  /**
   * @param {object} viewer
   * @param {(token: TokenAt | null) => void} viewer.onPick
   * @param {() => void} viewer.redraw
   * @param {() => void} viewer.onPathChange
   * @param {() => string} viewer.pictureName Returns the name under which to save the lattice.
   */
  constructor(viewer) {
    this.viewer = viewer;
    this.lattice = new Lattice(viewer.onPick);
    this.otherPath = el("select", {
      "aria-label": "Show another path",
      onchange: viewer.onPathChange,
    });
    this.allEdges = el("input", { type: "checkbox", onchange: viewer.redraw });
    this.allEdgesLabel = el("label", {}, this.allEdges, " All edges");
    this.rowsButton = button("All candidates", () => this.toggleRows(), {
      title: "All candidates, or only the top rows (A)",
      repeats: true,
    });
    /** Holds the page's own buttons. */
    this.tools = box("group");
    this.node = box("board", this.lattice.node, this.makeFooter());
  }

  makeFooter() {
    const keys = box(
      "keys",
      badgeKey("✕", "rejected", COLOURS.rejected),
      badgeKey("★", "wanted", COLOURS.wanted),
      badgeKey("◆", "rescue", COLOURS.sky),
    );
    const pictureMenu = menu("Picture", [
      ["Save as SVG", () => this.lattice.save(this.viewer.pictureName(), "svg")],
      ["Save as PNG", () => this.lattice.save(this.viewer.pictureName(), "png")],
    ]);
    const toolbar = box(
      "toolbar",
      this.otherPath,
      this.allEdgesLabel,
      this.rowsButton,
      this.tools,
      pictureMenu,
    );
    return box("row footer", keys, toolbar);
  }

  /**
   * Offers a trace's other paths, and chooses one if it is among them.
   * @param {string[]} names
   * @param {string} chosen
   */
  offerPaths(names, chosen) {
    const options = [["", "Another path…"], ...names.map((name) => [name, name])];
    setOptions(this.otherPath, options, names.includes(chosen) ? chosen : "");
    this.otherPath.hidden = !names.length;
  }

  toggleRows() {
    this.showsAllRows = !this.showsAllRows;
    this.viewer.redraw();
  }

  /** Has the next drawing measure again how many rows fit. */
  forgetFit() {
    this.fittingRows = 0;
  }

  /**
   * Returns the part of a step's scene that the window and these controls decide.
   * @param {ShownStep} shown
   * @param {boolean} isPresenting
   */
  optionsFor({ step, note }, isPresenting) {
    const scale = latticeScale(isPresenting);
    if (!this.fittingRows && this.node.clientWidth) {
      this.fittingRows = this.measureRows(step, scale, isPresenting);
    }
    if (step.path.length) {
      this.allEdgesLabel.hidden = !step.scores;
    }
    const name = this.otherPath.value;
    const path = note.paths[name];
    return {
      scale,
      rows: this.showsAllRows ? Infinity : this.fittingRows || FEWEST_ROWS,
      allEdges: this.allEdges.checked,
      other: path ? { name, ...path } : undefined,
    };
  }

  /**
   * Returns how many rows of candidates fit on the first screen.
   * @param {Step} step
   * @param {number} scale
   * @param {boolean} isPresenting
   */
  measureRows(step, scale, isPresenting) {
    const scrolled = isPresenting ? 0 : scrollY; // a presentation is fixed to the window
    const top = this.lattice.node.getBoundingClientRect().top + scrolled;
    const confidenceHeight = step.confidence ? CONFIDENCE_HEIGHT : 0;
    const room = (innerHeight - top - FOOTER_HEIGHT) / scale - MARGINS - confidenceHeight;
    return clamp(Math.floor(room / ROW_HEIGHT), FEWEST_ROWS, MOST_ROWS);
  }

  /** @param {Scene} scene */
  draw(scene) {
    this.lattice.draw(scene);
    const candidateCount = scene.step.candidates?.[0]?.length ?? 0;
    this.rowsButton.hidden = candidateCount <= this.fittingRows;
    this.rowsButton.textContent = this.showsAllRows ? "Top rows" : `All ${candidateCount} rows`;
  }
}
