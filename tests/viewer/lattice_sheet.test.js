import assert from "node:assert/strict";
import { test } from "node:test";

import { LOOKS } from "../../assets/viewer/common/palette.js";
import { drawing } from "../../assets/viewer/lattice/drawing.js";
import { latticeSheet } from "../../assets/viewer/lattice/lattice_sheet.js";
import { legendEntries } from "../../assets/viewer/lattice/legend.js";
import { writtenProbability } from "../../assets/viewer/lattice/probabilities.js";
import * as samples from "../../build/samples.js";

const EXAMPLES = ["arithmetic", "dspark", "dflash", "sampling", "plain", "prose"];

function measure(label) {
  return 0.6 * label.length;
}

function scenesOf({ head, page }) {
  return page.steps.map((step, index) => {
    const shown = { step, note: page.notes[index], labels: page.labels };
    return { ...shown, manner: head, rows: 6, scale: 1 };
  });
}

const SCENES = EXAMPLES.flatMap((name) => scenesOf(samples[name]));

/** Returns the names, with those of a line's three thicknesses as one. */
function kindsOf(names) {
  return new Set(names.filter(Boolean).map((name) => name.replace(/\d$/, "")));
}

test("the legend has each kind of box, line and bar that the picture has, and no other", () => {
  const partlyPlayed = SCENES.map((scene) => ({ ...scene, reveal: { phase: "walk" } }));
  const trees = scenesOf({ head: samples.arithmetic.head, page: samples.tree });
  for (const scene of [...SCENES, ...partlyPlayed, ...trees]) {
    const shapes = drawing(scene, 900, LOOKS.light, measure);
    const entries = legendEntries(scene, shapes, "");
    assert.deepEqual(
      kindsOf(entries.map(({ box }) => box)),
      kindsOf(shapes.boxes.map((box) => box["data-mark"])),
    );
    assert.deepEqual(
      kindsOf(entries.map(({ line }) => line)),
      kindsOf(shapes.lines.map((line) => line["data-kind"])),
    );
    assert.equal(
      entries.some(({ isBar }) => isBar),
      shapes.bars.length > 0,
    );
  }
});

test("every word of a picture lies within it", () => {
  const additions = { legend: true, context: true, probabilities: "target" };
  for (const scene of SCENES) {
    const { sheet } = latticeSheet(scene, additions, LOOKS.light, measure);
    for (const { shapes, top } of sheet.layers.filter(({ tag }) => tag === "text")) {
      for (const shape of shapes) {
        const width = measure(shape.text) * shape["font-size"];
        const right = shape.x + (shape["text-anchor"] === "start" ? width : width / 2);
        assert.ok(right <= sheet.width + 1 && top + shape.y <= sheet.height, shape.text);
      }
    }
  }
});

test("q is written only where the drafts were drawn from it", () => {
  const token = { slot: 0, id: 8 };
  function written(figures) {
    const step = { path: [8], candidates: [[7, 8]], ...figures };
    return writtenProbability({ step, probabilities: "drafter" }, token);
  }
  assert.equal(written({ q: [[0.75, 0.25]] }), "25%");
  assert.equal(written({ q: [[0, 1]] }), "");
  assert.equal(written({ unary: [[0, -10]] }), "<1%");
  assert.equal(written({ unary: [[-10, 0]] }), ">99%");
  assert.equal(written({ unary: [["NaN", 0]] }), "");
});
