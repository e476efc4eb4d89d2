import assert from "node:assert/strict";
import { test } from "node:test";

import { LOOKS } from "../../assets/viewer/common/palette.js";
import { drawing } from "../../assets/viewer/lattice/drawing.js";
import { fitted, Layout, MARGINS, ROW_HEIGHT } from "../../assets/viewer/lattice/layout.js";
import * as samples from "../../build/samples.js";

const scenesOf = ({ head, page }, more) =>
  page.steps.map((step, index) => ({
    step,
    note: page.notes[index],
    labels: page.labels,
    manner: head,
    rows: 5,
    scale: 1,
    ...more,
  }));
const scenes = (more) =>
  ["arithmetic", "dspark", "dflash", "sampling", "plain", "prose"].flatMap((name) =>
    scenesOf(samples[name], more),
  );
const draw = (scene, width = 760) =>
  drawing(scene, width, LOOKS.light, (label) => 0.6 * label.length);

test("a few rows always hold the drafted and the wanted token, best first", () => {
  let fromBelow = 0;
  for (const scene of scenes()) {
    const { step, note } = scene;
    const at = new Layout(scene, 760);
    step.path.forEach((id, slot) => {
      const wanted =
        slot === step.accepted && step.candidates[slot].includes(note.wanted) ? [note.wanted] : [];
      const ranks = at.columns[slot].map((one) => at.rank(slot, one));
      assert.ok([id, ...wanted].every((one) => at.rowOf(slot, one) >= 0));
      assert.deepEqual([ranks.length, ranks[0], ranks], [5, 1, ranks.toSorted((a, b) => a - b)]);
      fromBelow += ranks[4] > 5;
    });
  }
  assert.ok(fromBelow > 10);
});

test("opened, it shows every candidate", () => {
  for (const scene of scenes({ rows: Infinity })) {
    new Layout(scene, 760).columns.forEach((ids, slot) =>
      assert.deepEqual(ids.slice(0, 16), scene.step.candidates[slot]),
    );
  }
});

test("a guess is not given away by the rows that are shown", () => {
  for (const scene of scenes({ reveal: { phase: "walk" } })) {
    const other = {
      ...scene,
      step: { ...scene.step, accepted: 0 },
      note: { ...scene.note, wanted: scene.step.candidates?.[0][15] },
    };
    assert.deepEqual(draw(scene), draw(other));
  }
});

test("boxes stay inside the picture and apart, at any width", () => {
  for (const [scene, width] of scenes().flatMap((one) => [
    [one, 300],
    [one, 1500],
  ])) {
    const { boxes, ...picture } = draw(scene, width);
    boxes.forEach((a, index) => {
      assert.ok(
        a.x >= 0 &&
          a.x + a.width <= picture.width &&
          a.y >= 0 &&
          a.y + a.height <= picture.height &&
          a.width > 58,
      );
      assert.ok(
        boxes
          .slice(index + 1)
          .every((b) => Math.abs(a.x - b.x) > a.width || Math.abs(a.y - b.y) > a.height),
      );
    });
    assert.ok(picture.height <= MARGINS + 14 + 5 * ROW_HEIGHT);
  }
});

test("the accept point lies between the last accepted draft and the next", () => {
  for (const scene of scenesOf(samples.arithmetic)) {
    const { lines, boxes } = draw(scene);
    const x = parseFloat(lines.find((line) => line["data-kind"] === "point").d.slice(1));
    assert.ok(
      boxes.every((box) =>
        box["data-slot"] < scene.step.accepted ? box.x + box.width < x : box.x > x,
      ),
    );
  }
});

test("the path has one edge a slot, and all edges are 16 + 6 × 256", () => {
  const edges = (scene, kinds) =>
    draw(scene)
      .lines.filter((line) => kinds.test(line["data-kind"]))
      .flatMap((line) => line.d.match(/M/g)).length;
  const [scene] = scenesOf(samples.arithmetic);
  assert.equal(edges(scene, /accepted|rejected|lost/), 7);
  assert.equal(edges({ ...scene, rows: Infinity, allEdges: true }, /edge/), 1552);
});

test("a narrow window follows the selection, or else the accept point", () => {
  const [scene] = scenesOf(samples.arithmetic);
  const [plain, focused] = [null, { slot: 6, id: scene.step.candidates[6][15] }].map(
    (focus) => new Layout({ ...scene, focus }, 300),
  );
  assert.deepEqual([plain.centre, focused.centre], [plain.x(scene.step.accepted), plain.x(6)]);
  assert.equal(focused.rowOf(6, scene.step.candidates[6][15]), 4);
});

test("a label shrinks before it is cut, and is never cut inside a character", () => {
  assert.deepEqual(fitted("abc", 2, 60, 12), { text: "abc", size: 12 });
  assert.deepEqual(fitted("abcdefghij", 6, 60, 12), { text: "abcdefghij", size: 10 });
  assert.match(fitted("😀".repeat(20), 20, 60, 12).text, /^(😀)+…$/u);
});
