// The stages that introduce the models: the target's plain passes, and what the drafter borrows.

import { range } from "../../common/numbers.js";
import { Grid } from "./grid.js";
import { LINE_WIDTH, pathThrough, Stage } from "./stage.js";

/** @import { Rectangle, Room } from "./stage.js" */

/** The passes have this much less room than other stages, as the question stands over them. */
const QUESTION_HEIGHT = 60;
const SECONDS_A_PASS = 0.9;
const ARROW_ROOM = 28;
const RETURN_GAP = 4;

const TAPS_HEIGHT = 420;
const NAME_HEIGHT = 46;
const LAYER_PITCH = 12;
const LAYER_WIDTH = 7;
const PADDING = 18;
/** Where things stand from left to right, as shares of the stage's width. */
const TAPS = { targetEnd: 0.36, join: 0.58, drafterStart: 0.68 };
const TAP_LABEL_HEIGHT = 28;

/**
 * Returns the stage in which the target writes the step's tokens alone, with a pass for each.
 * @param {FollowedStep} step
 * @param {Room} room
 */
export function passesStage(step, room) {
  const tokens = [step.anchor, ...step.wanted.slice(0, step.accepted + 1)];
  const passes = range(tokens.length - 1);
  const captions = passes.map((pass) => `pass ${pass + 1}`);
  const grid = new Grid({ ...room, height: room.height - QUESTION_HEIGHT }, captions);
  const across = grid.panelSpan(ARROW_ROOM, ARROW_ROOM);
  for (const column of passes) {
    const start = column * SECONDS_A_PASS;
    const end = start + SECONDS_A_PASS;
    const read = { text: tokens[column], delay: start };
    const written = { text: tokens[column + 1], delay: end, isSubject: true };
    const pass = { layers: step.layers, start, seconds: SECONDS_A_PASS };
    grid.addCell(`read ${column}`, "token late", { column, lane: 0 }, read);
    grid.addFlow(`into pass ${column}`, [column, column], [grid.laneSpan(0)[1], across[0]], start);
    grid.addModel(`pass ${column}`, "target", { along: grid.columnSpan(column), across }, pass);
    grid.addFlow(`from pass ${column}`, [column, column], [across[1], grid.laneSpan(2)[0]], end);
    grid.addCell(`written ${column}`, "token picked late", { column, lane: 2 }, written);
    if (!room.isNarrow) {
      const place = grid.rectangle(grid.columnSpan(column), across);
      grid.addPart(`name ${column}`, "name target", place, { text: "Target" });
    }
    if (column > 0) {
      addReturn(grid, column, start);
    }
  }
  return grid;
}

/**
 * Adds the arrow that takes the token from the pass before to the start of this one.
 * @param {Grid} grid
 * @param {number} column
 * @param {number} delay
 */
function addReturn(grid, column, delay) {
  const from = grid.columnSpan(column - 1)[1] + RETURN_GAP;
  const to = grid.columnSpan(column)[0] - RETURN_GAP;
  const between = (from + to) / 2;
  const points = [
    grid.point(from, grid.laneMiddle(2)),
    grid.point(between, grid.laneMiddle(2)),
    grid.point(between, grid.laneMiddle(0)),
    grid.point(to, grid.laneMiddle(0)),
  ];
  grid.addArrow(`return ${column}`, "flow", points, { delay });
}

/**
 * Returns the stage in which some of the target's layers feed the drafter.
 * @param {FollowedStep} step
 * @param {Room} room
 */
export function tapsStage(step, { width, isNarrow }) {
  const stage = new Stage(width, TAPS_HEIGHT);
  const target = { x: 0, y: 0, width: TAPS.targetEnd * width, height: stackHeight(step.layers) };
  const drafterLayers = step.predictions.length;
  const middleTap = step.taps[Math.floor((step.taps.length - 1) / 2)];
  const join = { x: TAPS.join * width, y: layerY(target, middleTap) };
  const drafter = {
    x: TAPS.drafterStart * width,
    y: join.y - stackHeight(drafterLayers) / 2,
    width: (1 - TAPS.drafterStart) * width,
    height: stackHeight(drafterLayers),
  };
  const targetName = isNarrow ? "Target" : `Target: ${step.layers} layers`;
  const drafterName = isNarrow ? "Drafter" : `Drafter: ${drafterLayers} layers`;
  addStack(stage, "target", target, { name: targetName, layers: step.layers, taps: step.taps });
  addStack(stage, "drafter", drafter, { name: drafterName, layers: drafterLayers, taps: [] });

  for (const layer of step.taps) {
    const y = layerY(target, layer);
    const path = pathThrough([{ x: target.width - PADDING, y }, { x: join.x, y }, join]);
    const place = {
      x: target.width,
      y: y - TAP_LABEL_HEIGHT - LINE_WIDTH,
      width: join.x - target.width,
      height: TAP_LABEL_HEIGHT,
    };
    stage.lines.push({ key: `tap ${layer}`, kind: "tap", path, width: LINE_WIDTH });
    stage.addPart(`tap ${layer}`, "label", place, { text: `layer ${layer}`, isSubject: true });
  }
  stage.addArrow("taps", "tap", [join, { x: drafter.x - RETURN_GAP, y: join.y }]);
  return stage;
}

/** @param {number} layers */
function stackHeight(layers) {
  return NAME_HEIGHT + (layers + 1) * LAYER_PITCH;
}

/**
 * @param {Rectangle} stack
 * @param {number} layer
 */
function layerY(stack, layer) {
  return stack.y + NAME_HEIGHT + (layer + 0.5) * LAYER_PITCH;
}

/**
 * Adds a model as its name over its layers. Both models' layers are drawn to one scale.
 * @param {Stage} stage
 * @param {"target" | "drafter"} model
 * @param {Rectangle} place
 * @param {{ name: string, layers: number, taps: number[] }} contents
 */
function addStack(stage, model, place, { name, layers, taps }) {
  stage.addPart(`${model} stack`, `panel ${model}`, place, { text: name });
  for (const layer of range(layers)) {
    const y = layerY(place, layer);
    const ends = [place.x + PADDING, place.x + place.width - PADDING].map((x) => ({ x, y }));
    stage.lines.push({
      key: `${model} stack ${layer}`,
      kind: taps.includes(layer) ? "tap" : `layer ${model}`,
      path: pathThrough(ends),
      width: LAYER_WIDTH,
    });
  }
}
