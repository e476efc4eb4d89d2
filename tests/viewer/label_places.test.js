import assert from "node:assert/strict";
import { test } from "node:test";

import { placeLabels } from "../../assets/viewer/whatif/label_places.js";

const LABEL = { width: 60, height: 16 };

test("labels of one point go to different places", () => {
  const points = Array(6).fill({ x: 200, y: 150, label: LABEL });
  const places = placeLabels(points, [], { width: 400, height: 300 });
  for (const [index, first] of places.entries()) {
    for (const second of places.slice(index + 1)) {
      assert.ok(Math.abs(first.x - second.x) >= 60 || Math.abs(first.y - second.y) >= 16);
    }
  }
});

test("a label keeps off a line through its point", () => {
  const upright = [
    { x: 200, y: 0 },
    { x: 200, y: 300 },
  ];
  const [place] = placeLabels([{ x: 200, y: 150, label: LABEL }], [upright], {
    width: 400,
    height: 300,
  });
  assert.ok(Math.abs(place.x - 200) >= 30);
});

test("a plot with no room says so, instead of piling labels up", () => {
  const points = Array(6).fill({ x: 40, y: 20, label: LABEL });
  assert.equal(placeLabels(points, [], { width: 80, height: 40 }), null);
});
