import assert from "node:assert/strict";
import { test } from "node:test";

import { LOOKS } from "../../assets/viewer/common/palette.js";
import { candidateChances } from "../../assets/viewer/lattice/chances.js";
import { drawing } from "../../assets/viewer/lattice/drawing.js";
import { edgeAt } from "../../assets/viewer/lattice/edges.js";
import { MatrixDrawing } from "../../assets/viewer/trace/matrix_drawing.js";
import { Transitions } from "../../assets/viewer/trace/transitions.js";
import * as samples from "../../build/samples.js";

const measure = (label) => 0.6 * label.length;

function scenesOf({ head, page }) {
  return page.steps.map((step, index) => {
    const note = page.notes[index];
    return { step, note, labels: page.labels, manner: head, rows: 5, scale: 1 };
  });
}

function draw(scene) {
  return drawing(scene, 760, LOOKS.light, measure);
}

/** Returns a scene of two slots of so many candidates. Each pair adds its row less its column. */
function sceneWith(count, path) {
  const ids = (first) => Array.from({ length: count }, (_, index) => first + index);
  const unary = ids(0).map((index) => -index);
  const row = (from) => unary.map((score, column) => score + from - column);
  const step = {
    anchor: 0,
    path,
    candidates: [ids(1000), ids(2000)],
    unary: [unary, unary],
    scores: [[row(0)], ids(0).map(row)],
  };
  return { step, note: { wanted: null } };
}

test("a cell holds what its pair adds, and slot 0 has the anchor's row alone", () => {
  const scene = sceneWith(3, [1001, 2002]);
  assert.deepEqual(Transitions.into(scene, 1).terms, [
    [0, -1, -2],
    [1, 0, -1],
    [2, 1, 0],
  ]);
  assert.deepEqual(Transitions.into(scene, 0).rows, [0]);
});

test("of many candidates, the best are shown, and the drafted pair", () => {
  const { rows, columns } = Transitions.into(sceneWith(100, [1050, 2099]), 1);
  assert.deepEqual(
    [rows.length, rows.at(-1), columns.length, columns.at(-1)],
    [33, 1050, 33, 2099],
  );
});

test("a draft that is no candidate has no frame and no scores", () => {
  const transitions = Transitions.into(sceneWith(3, [7, 2000]), 1);
  assert.deepEqual(new MatrixDrawing(transitions, 700).frames(null, LOOKS.light), []);
  assert.equal(transitions.scoresOf(7, 2000), null);
  assert.equal(transitions.cellBeside(transitions.drafted, 0, 0).fromId, 1000);
});

test("a step with no scores, or no drafts, has no matrix", () => {
  assert.equal(Transitions.into(scenesOf(samples.dflash)[0], 0), null);
  const step = { path: [], candidates: [], unary: [], scores: [] };
  assert.equal(Transitions.into({ step }, -1), null);
});

test("every cell's edge can be lit, and the lattice keeps its height", () => {
  for (const scene of [scenesOf(samples.arithmetic)[2], scenesOf(samples.dspark)[0]]) {
    const { height } = draw(scene);
    for (const slot of [0, scene.step.accepted % 7, 6]) {
      const matrix = new MatrixDrawing(Transitions.into(scene, slot), 700);
      for (const cell of matrix.cells()) {
        const pointed = matrix.at(cell.x + 1, cell.y + 1);
        const lit = draw({ ...scene, pointed });
        assert.ok(lit.lines.some((line) => line["data-kind"] === "pointed"));
        assert.equal(lit.height, height);
        const frame = matrix.frames(pointed, LOOKS.light).at(-1);
        assert.ok(Math.abs(frame.x - cell.x) < 1 && Math.abs(frame.y - cell.y) < 1);
      }
    }
  }
});

test("an edge is found on its curve, and not beside it", () => {
  const curve = { slot: 1, fromId: 5, toId: 6, left: 0, right: 40, fromY: 0, toY: 100 };
  assert.deepEqual(edgeAt([curve], 20, 50), { slot: 1, fromId: 5, toId: 6 });
  assert.equal(edgeAt([curve], 4, 80), null);
});

test("a bar is the softmax of the unary scores, and is left out where that is not known", () => {
  const chancesOf = (scores) => candidateChances({ unary: [scores] }, 0);
  assert.deepEqual(chancesOf([Math.log(3), 0, "-Infinity"]).map(Math.fround), [0.75, 0.25, 0]);
  for (const scores of [[2], [1, "NaN"], ["Infinity", 1], ["-Infinity", "-Infinity"]]) {
    assert.equal(chancesOf(scores), null);
  }
  assert.equal(candidateChances({}, 0), null);
});

test("only candidates get a bar", () => {
  for (const scene of [...scenesOf(samples.dspark), ...scenesOf(samples.plain)]) {
    const { step } = scene;
    const outsiders = step.path.filter((id, slot) => !step.candidates[slot].includes(id));
    assert.equal(draw(scene).bars.length, 5 * step.path.length - outsiders.length);
  }
});
