import assert from "node:assert/strict";
import { test } from "node:test";

import { range, sum } from "../../assets/viewer/common/numbers.js";
import { modelTimes } from "../../assets/viewer/learn/cost_model.js";
import { wordsForBeat, wordsForSliders } from "../../assets/viewer/learn/cost_words.js";
import { lesson } from "../../build/samples.js";

const { costs } = lesson;
const { beats } = lesson.chapters.find(({ scene }) => scene === "costs");

/** Yields settings from one end of each slider to the other. */
function* settings() {
  for (const batch of [1, 2, 3, 8, 31, 32, 77, 128]) {
    for (const verify of [0, 0.001, 0.028, 0.112, 0.25, 0.333, 0.5]) {
      for (const hundredths of range(701)) {
        yield { batch, verify, length: (100 + hundredths) / 100 };
      }
    }
  }
}

/** Asserts that a figure is another, once that is rounded to one decimal place. */
function assertRounded(shown, exact) {
  assert.ok(Math.abs(shown - exact) < 0.050001, `${shown} is not ${exact}`);
}

/** Returns a press's times and words. */
function pressOf(stage) {
  const { sliders } = beats.find((beat) => beat.stage === stage);
  return { ...modelTimes(costs, sliders), words: wordsForBeat(costs, stage, sliders) };
}

test("each figure follows from the shown ones, and stays near the unrounded model", () => {
  for (const sliders of settings()) {
    const { batch, verify, length } = sliders;
    const { parts, pass, plain, step, speedUp } = modelTimes(costs, sliders);
    assertRounded(parts.verifying, batch * 7 * verify);
    assert.equal(pass.toFixed(1), (parts.weights + parts.requests).toFixed(1));
    assert.equal(step.toFixed(1), sum(Object.values(parts)).toFixed(1));
    assertRounded(plain, length * pass);
    assertRounded(speedUp, plain / step);

    const exactPass = costs.weights + batch * costs.request;
    const exactStep = exactPass + costs.drafting + batch * 7 * verify;
    assert.ok(Math.abs(plain / step / ((length * exactPass) / exactStep) - 1) < 0.01);
  }
});

test("at any settings, the verdict agrees with the times and with the break-even point", () => {
  const verdicts = new Set();
  for (const sliders of settings()) {
    const { plain, step, speedUp } = modelTimes(costs, sliders);
    const words = wordsForSliders(costs, sliders);
    const [, top, bottom, needed] = words.match(/([\d.]+) ÷ ([\d.]+) ≈ ([\d.]+)/).map(Number);
    assertRounded(needed, top / bottom);
    assert.equal(words.includes("at most 8"), needed > 8);
    const [, verdict] = words.match(/drafting (.*)\.$/);
    verdicts.add(verdict);
    if (verdict === "pays") {
      assert.ok(speedUp > 1 && plain > step && sliders.length > needed, words);
    } else if (verdict === "loses") {
      assert.ok(speedUp < 1 && plain < step && sliders.length < needed, words);
    } else {
      assert.equal(speedUp, 1);
    }
  }
  assert.deepEqual([...verdicts].sort(), ["about breaks even", "loses", "pays"]);
});

test("the estimate meets both published speeds", () => {
  assert.equal(costs.published.length, 2);
  for (const { sliders, speed } of costs.published) {
    assertRounded(modelTimes(costs, sliders).speedUp, speed);
  }
});

test("what each press claims is so in its figures", () => {
  const [idle, busy, hard, faster] = ["idle", "busy", "hard", "faster"].map(pressOf);

  assert.match(idle.words, /Most of a pass goes on fetching.*adds just/);
  assert.ok(idle.parts.weights > 0.9 * idle.pass && idle.parts.verifying < 0.05 * idle.step);

  assert.match(busy.words, /share the weights.*pays, but by less/);
  assert.equal(busy.parts.weights, idle.parts.weights);
  assert.ok(busy.speedUp > 1 && busy.speedUp < idle.speedUp);

  assert.match(hard.words, /still takes.*Now drafting loses/);
  assert.deepEqual(hard.parts, busy.parts);
  assert.ok(hard.speedUp < 1);

  assert.match(faster.words, /Keep the hard text.*4 times as fast.*shrinks.*drafting pays/);
  assert.equal(faster.plain, hard.plain);
  assertRounded(faster.parts.verifying, hard.parts.verifying / 4);
  assert.ok(faster.speedUp > 1);
});
