import assert from "node:assert/strict";
import { test } from "node:test";

import { LOOKS } from "../../assets/viewer/common/palette.js";
import { drawing } from "../../assets/viewer/lattice/drawing.js";
import {
  CONFIDENCE_HEIGHT,
  fitLabel,
  Layout,
  MARGINS,
  ROW_HEIGHT,
} from "../../assets/viewer/lattice/layout.js";
import * as samples from "../../build/samples.js";

const EXAMPLES = ["arithmetic", "dspark", "dflash", "sampling", "plain", "prose"];
const WIDTH = 760;
const ROWS = 5;

/** Returns a scene for each step on a sample's first page. */
function scenesOf({ head, page }, options) {
  return page.steps.map((step, index) => ({
    step,
    note: page.notes[index],
    labels: page.labels,
    manner: head,
    rows: ROWS,
    scale: 1,
    ...options,
  }));
}

function allScenes(options) {
  return EXAMPLES.flatMap((name) => scenesOf(samples[name], options));
}

function draw(scene, width = WIDTH) {
  return drawing(scene, width, LOOKS.light, (label) => 0.6 * label.length);
}

/** Returns how many edges a scene has whose kind matches the pattern. */
function countEdges(scene, kinds) {
  const lines = draw(scene).lines.filter((line) => kinds.test(line["data-kind"]));
  return lines.flatMap((line) => line.d.match(/M/g)).length;
}

function areApart(first, second) {
  return Math.abs(first.x - second.x) > first.width || Math.abs(first.y - second.y) > first.height;
}

test("a few rows always hold the drafted and the wanted token, best first", () => {
  let slotsWithLowRanks = 0;
  for (const scene of allScenes()) {
    const { step, note } = scene;
    const layout = new Layout(scene, WIDTH);
    for (const [slot, drafted] of step.path.entries()) {
      assert.ok(layout.rowOf(slot, drafted) >= 0);
      if (slot === step.accepted && step.candidates[slot].includes(note.wanted)) {
        assert.ok(layout.rowOf(slot, note.wanted) >= 0);
      }
      const ranks = layout.columns[slot].map((id) => layout.rank(slot, id));
      const ascending = ranks.toSorted((first, second) => first - second);
      assert.equal(ranks.length, ROWS);
      assert.equal(ranks[0], 1);
      assert.deepEqual(ranks, ascending);
      if (ranks.at(-1) > ROWS) {
        slotsWithLowRanks += 1;
      }
    }
  }
  assert.ok(slotsWithLowRanks > 10);
});

test("opened, it shows every candidate", () => {
  for (const scene of allScenes({ rows: Infinity })) {
    for (const [slot, ids] of new Layout(scene, WIDTH).columns.entries()) {
      assert.deepEqual(ids.slice(0, 16), scene.step.candidates[slot]);
    }
  }
});

test("a guess is not given away by the rows that are shown", () => {
  for (const scene of allScenes({ reveal: { phase: "walk" } })) {
    const withOtherVerdict = {
      ...scene,
      step: { ...scene.step, accepted: 0 },
      note: { ...scene.note, wanted: scene.step.candidates?.[0][15] },
    };
    assert.deepEqual(draw(scene), draw(withOtherVerdict));
  }
});

test("boxes stay inside the picture and apart, at any width", () => {
  for (const scene of allScenes()) {
    for (const availableWidth of [300, 1500]) {
      const { boxes, width, height } = draw(scene, availableWidth);
      for (const [index, box] of boxes.entries()) {
        assert.ok(box.x >= 0 && box.x + box.width <= width);
        assert.ok(box.y >= 0 && box.y + box.height <= height);
        assert.ok(box.width > 58);
        assert.ok(boxes.slice(index + 1).every((later) => areApart(box, later)));
      }
      assert.ok(height <= MARGINS + CONFIDENCE_HEIGHT + ROWS * ROW_HEIGHT);
    }
  }
});

test("the accept point lies between the last accepted draft and the next", () => {
  for (const scene of scenesOf(samples.arithmetic)) {
    const { lines, boxes } = draw(scene);
    const path = lines.find((line) => line["data-kind"] === "point").d;
    const acceptPointX = parseFloat(path.slice("M".length));
    for (const box of boxes) {
      if (box["data-slot"] < scene.step.accepted) {
        assert.ok(box.x + box.width < acceptPointX);
      } else {
        assert.ok(box.x > acceptPointX);
      }
    }
  }
});

test("the path has one edge a slot, and all edges are 16 + 6 × 256", () => {
  const [scene] = scenesOf(samples.arithmetic);
  assert.equal(countEdges(scene, /accepted|rejected|lost/), 7);
  assert.equal(countEdges({ ...scene, rows: Infinity, allEdges: true }, /edge/), 1552);
});

test("a narrow window follows the selection, or else the accept point", () => {
  const [scene] = scenesOf(samples.arithmetic);
  const focus = { slot: 6, id: scene.step.candidates[6][15] };
  const plain = new Layout(scene, 300);
  const focused = new Layout({ ...scene, focus }, 300);
  assert.equal(plain.centre, plain.x(scene.step.accepted));
  assert.equal(focused.centre, plain.x(focus.slot));
  assert.equal(focused.rowOf(focus.slot, focus.id), ROWS - 1);
});

test("a label shrinks before it is cut, and is never cut inside a character", () => {
  assert.deepEqual(fitLabel("abc", 2, 60, 12), { text: "abc", size: 12 });
  assert.deepEqual(fitLabel("abcdefghij", 6, 60, 12), { text: "abcdefghij", size: 10 });
  assert.match(fitLabel("😀".repeat(20), 20, 60, 12).text, /^(😀)+…$/u);
});
