// The stages in which the target reads the drafts, and then judges them.

import { fateOf } from "../../common/guessing.js";
import { draftsOf } from "../drafts.js";
import { ANCHOR_COLUMN, Grid, slotCaptions } from "./grid.js";
import { LINE_WIDTH, pathThrough } from "./stage.js";

/** @import { Room } from "./stage.js" */

const SECONDS_A_PASS = 0.9;
const SECONDS_A_SLOT = 0.3;
/** The room for the arrows into the target, and for those out of it, which slant. */
const ARROW_ROOM = { wide: [44, 76], narrow: [26, 50] };
const VERIFY_MARGIN = 12;
const VERDICT_MARGIN = 130;
/** The columns part by this much more at the accept point, to let its line and its label in. */
const ACCEPT_POINT_GAP = { wide: 20, narrow: 34 };
const ACCEPT_LABEL = { width: 200, height: 34 };
const WIDE_ACCEPT_LABEL_Y = 350;

const VERDICTS = { accepted: "accepted", rejected: "rejected", dropped: "thrown\naway" };

/**
 * Returns the stage in which the target reads each token, and writes its own for the next slot.
 * @param {FollowedStep} step
 * @param {Room} room
 */
export function verifyStage(step, room) {
  const grid = new Grid(room, slotCaptions(step), { margin: VERIFY_MARGIN });
  const [roomBefore, roomAfter] = room.isNarrow ? ARROW_ROOM.narrow : ARROW_ROOM.wide;
  const across = grid.panelSpan(roomBefore, roomAfter);
  const inwards = [grid.laneSpan(0)[1], across[0]];
  const outwards = [across[1], grid.laneSpan(2)[0]];
  const pass = { name: "Target", layers: step.layers, seconds: SECONDS_A_PASS };
  grid.addWholeModel("target", across, pass);
  grid.addAnchor(step);
  grid.addFlow("anchor into target", [ANCHOR_COLUMN, ANCHOR_COLUMN], inwards);
  grid.addCell("own", "label", { column: ANCHOR_COLUMN, lane: 2 }, { text: "target's" });
  for (const [slot, text] of draftsOf(step).entries()) {
    const column = slot + 1;
    const key = `candidate ${slot} ${step.path[slot]}`;
    const wanted = { text: step.wanted[slot], delay: SECONDS_A_PASS, isSubject: true };
    grid.addCell(key, "token picked", { column, lane: 0 }, { text });
    grid.addFlow(`into target ${slot}`, [column, column], inwards);
    grid.addFlow(`from target ${slot}`, [column - 1, column], outwards, SECONDS_A_PASS);
    grid.addCell(`own ${slot}`, "token late", { column, lane: 2 }, wanted);
  }
  return grid;
}

/**
 * Returns the stage in which each draft stands beside the target's token, with what became of it.
 * @param {FollowedStep} step
 * @param {Room} room
 */
export function verdictStage(step, room) {
  const size = room.isNarrow ? ACCEPT_POINT_GAP.narrow : ACCEPT_POINT_GAP.wide;
  const gap = { before: step.accepted + 1, size };
  const grid = new Grid(room, slotCaptions(step), { margin: VERDICT_MARGIN, gap });
  grid.addAnchor(step);
  grid.addCell("own", "label", { column: ANCHOR_COLUMN, lane: 1 }, { text: "target's" });
  for (const [slot, text] of draftsOf(step).entries()) {
    const column = slot + 1;
    const fate = fateOf(step, slot);
    const delay = column * SECONDS_A_SLOT;
    const draft = { text, delay, isSubject: fate !== "accepted" };
    const ownKind = { accepted: "token", rejected: "token wanted", dropped: "token dropped" }[fate];
    const verdict = { text: VERDICTS[fate], delay };
    const key = `candidate ${slot} ${step.path[slot]}`;
    grid.addCell(key, `token ${fate}`, { column, lane: 0 }, draft);
    grid.addCell(`own ${slot}`, ownKind, { column, lane: 1 }, { text: step.wanted[slot], delay });
    grid.addCell(`verdict ${slot}`, `verdict ${fate}`, { column, lane: 2 }, verdict);
  }
  addAcceptPoint(grid, step.accepted + 1);
  return grid;
}

/**
 * Adds the accept point's line before a column, with its label on it.
 * @param {Grid} grid
 * @param {number} column
 */
function addAcceptPoint(grid, column) {
  const along = (grid.columnSpan(column - 1)[1] + grid.columnSpan(column)[0]) / 2;
  const end = grid.isNarrow ? grid.width : WIDE_ACCEPT_LABEL_Y;
  const middle = grid.point(along, grid.isNarrow ? grid.width / 2 : end);
  const delay = column * SECONDS_A_SLOT;
  const path = pathThrough([grid.point(along, 0), grid.point(along, end)]);
  const place = {
    ...ACCEPT_LABEL,
    x: middle.x - ACCEPT_LABEL.width / 2,
    y: middle.y - ACCEPT_LABEL.height / 2,
  };
  grid.lines.push({ key: "point", kind: "point", path, width: LINE_WIDTH, delay });
  grid.addPart("point", "plate strong", place, { text: "accept point", delay, isSubject: true });
}
