// The stages inside the drafter: its block, its layers' predictions, and its convolution.

import { percent } from "../../common/numbers.js";
import { ANCHOR_SLOT, CELL_HEIGHT, CELL_WIDTH, Stage, WIDTH } from "./stage.js";

/** @typedef {"block" | "layers" | "convolution"} Name */

const TARGET = { x: 0, y: 0, width: WIDTH, height: CELL_HEIGHT };
const TAP_ARROW = { top: 38, bottom: 68 };
const DRAFTER = { x: 0, y: 70, width: WIDTH, height: 370 };
const CAPTIONS_Y = 108;
const INPUT_Y = 142;
/** The last layer's row is this far under the input's. */
const LAYERS_HEIGHT = 240;
/** The arrow into a cell, measured from the cell's top. */
const LAYER_ARROW = { top: -32, bottom: -4 };
const SECONDS_A_LAYER = 0.5;

// The arrow from a cell's neighbour: the gaps at its ends, and its width if the cell takes all.
const MIX_START_GAP = 2;
const MIX_END_GAP = 3;
const WIDEST_MIX = 36;

/**
 * Returns a stage that shows the drafter's layers, with a cell for each slot in each.
 * @param {Lesson["step"]} step
 * @param {Name} name
 */
export function drafterStage(step, name) {
  const stage = new Stage(step);
  const barMiddles = stage.addTarget(TARGET, { marksTaps: true });
  for (const layer of step.taps) {
    stage.addArrowDown(`slim tap ${layer}`, "tap", barMiddles[layer], TAP_ARROW);
  }
  stage.addPart("drafter", "panel drafter", DRAFTER, { text: "Drafter" });
  stage.addCaptions(CAPTIONS_Y);
  stage.addAnchor(INPUT_Y);
  for (const slot of stage.slots) {
    stage.addCell(`mask ${slot}`, "token mask", slot, INPUT_Y, { text: "mask" });
  }
  for (const layer of step.predictions.keys()) {
    addLayer(stage, name, layer);
  }
  return stage;
}

/**
 * Adds the row of one of the drafter's layers.
 * @param {Stage} stage
 * @param {Name} name
 * @param {number} layer
 */
function addLayer(stage, name, layer) {
  const { step } = stage;
  const layerCount = step.predictions.length;
  const y = INPUT_Y + ((layer + 1) * LAYERS_HEIGHT) / layerCount;
  const arrow = { top: y + LAYER_ARROW.top, bottom: y + LAYER_ARROW.bottom };
  const kind = name === "block" ? "token passing" : "token";
  stage.addCell(`layer ${layer}`, "label", ANCHOR_SLOT, y, { text: `layer ${layer}` });
  for (const slot of stage.slots) {
    // The last layer's cells glide on to become the lattice's top row.
    const key = layer === layerCount - 1 ? `candidate ${slot} 0` : `hidden ${layer} ${slot}`;
    stage.addCell(key, kind, slot, y, cellContent(step, name, layer, slot));
    stage.addArrowDown(`down ${layer} ${slot}`, "flow", stage.middle(slot), arrow);
    if (name === "convolution") {
      addMixArrow(stage, layer, slot, y + CELL_HEIGHT / 2);
    }
  }
}

/**
 * Returns what a stage shows in a layer's cell.
 * @param {Lesson["step"]} step
 * @param {Name} name
 * @param {number} layer
 * @param {number} slot
 */
function cellContent(step, name, layer, slot) {
  if (name === "block") {
    return { delay: layer * SECONDS_A_LAYER };
  }
  if (name === "layers") {
    const { token, p } = step.predictions[layer][slot];
    return { text: token, share: p };
  }
  return { text: percent(step.neighbour[layer][slot]) };
}

/**
 * Adds the arrow into a cell from its neighbour, as wide as the share that the cell takes from it.
 * @param {Stage} stage
 * @param {number} layer
 * @param {number} slot
 * @param {number} y
 */
function addMixArrow(stage, layer, slot, y) {
  const left = stage.left(slot - 1) + CELL_WIDTH + MIX_START_GAP;
  const right = stage.left(slot) - MIX_END_GAP;
  stage.lines.push({
    key: `mix ${layer} ${slot}`,
    kind: "mix",
    path: `M${left} ${y}H${right}m-11 -10l11 10l-11 10`,
    width: WIDEST_MIX * stage.step.neighbour[layer][slot],
  });
}
