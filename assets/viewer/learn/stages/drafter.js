// The stages inside the drafter: its block, and what each layer would guess.

import { ANCHOR_COLUMN, Grid, slotCaptions } from "./grid.js";

/** @import { Room } from "./stage.js" */

const SECONDS_A_PASS = 0.9;
const SECONDS_A_LAYER = 0.6;
const ARROW_ROOM = { wide: 64, narrow: 30 };
const MARGIN = 24;

/**
 * Returns the stage in which the anchor and the masks pass through the drafter together.
 * @param {FollowedStep} step
 * @param {Room} room
 */
export function blockStage(step, room) {
  const grid = new Grid(room, slotCaptions(step), { margin: MARGIN });
  const arrowRoom = room.isNarrow ? ARROW_ROOM.narrow : ARROW_ROOM.wide;
  const across = grid.panelSpan(arrowRoom, arrowRoom);
  const inwards = [grid.laneSpan(0)[1], across[0]];
  const outwards = [across[1], grid.laneSpan(2)[0]];
  const pass = { name: "Drafter", layers: step.predictions.length, seconds: SECONDS_A_PASS };
  grid.addWholeModel("drafter", across, pass);
  grid.addAnchor(step);
  grid.addFlow("anchor into drafter", [ANCHOR_COLUMN, ANCHOR_COLUMN], inwards);
  for (const [slot, [{ token }]] of step.candidates.entries()) {
    const column = slot + 1;
    const mask = { text: "mask", isSubject: true };
    const guess = { text: token, delay: SECONDS_A_PASS };
    grid.addCell(`mask ${slot}`, "token mask note", { column, lane: 0 }, mask);
    grid.addFlow(`into drafter ${slot}`, [column, column], inwards);
    grid.addFlow(`from drafter ${slot}`, [column, column], outwards, SECONDS_A_PASS);
    grid.addCell(`candidate ${slot} 0`, "token late", { column, lane: 2 }, guess);
  }
  grid.addCell("guesses", "label", { column: ANCHOR_COLUMN, lane: 2 }, { text: "guesses" });
  return grid;
}

/**
 * Returns the stage with a lane for each of the drafter's layers, and each slot's guess in it.
 * @param {FollowedStep} step
 * @param {Room} room
 */
export function layersStage(step, room) {
  // The first column names the layers, so the anchor is left out.
  const grid = new Grid(room, slotCaptions(step).with(ANCHOR_COLUMN, ""), { margin: MARGIN });
  const lastLayer = step.predictions.length - 1;
  for (const [lane, guesses] of step.predictions.entries()) {
    const delay = lane * SECONDS_A_LAYER;
    const name = { text: `layer ${lane}` };
    grid.addCell(`layer ${lane}`, "label", { column: ANCHOR_COLUMN, lane }, name);
    for (const [slot, { token, p }] of guesses.entries()) {
      const column = slot + 1;
      // The last layer's guesses are the first choices, and glide on to the candidates' stage.
      const key = lane === lastLayer ? `candidate ${slot} 0` : `guess ${lane} ${slot}`;
      const kind = token === null ? "token note late" : "token late";
      const guess = { text: token ?? "no idea", share: p, delay, isSubject: true };
      grid.addCell(key, kind, { column, lane }, guess);
      if (lane > 0) {
        const across = [grid.laneSpan(lane - 1)[1], grid.laneSpan(lane)[0]];
        grid.addFlow(`into layer ${lane} ${slot}`, [column, column], across, delay);
      }
    }
  }
  return grid;
}
