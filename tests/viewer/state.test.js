import assert from "node:assert/strict";
import { test } from "node:test";

import { changed, format, parse } from "../../assets/viewer/app/address.js";
import { compareCells } from "../../assets/viewer/common/numbers.js";
import { joined, neighbour, search } from "../../assets/viewer/trace/outline.js";
import { Steps } from "../../assets/viewer/trace/steps.js";
import * as samples from "../../build/samples.js";

test("an address survives being written and read, and a wrong part is dropped", () => {
  const address = {
    view: "compare",
    run: "a&b",
    trace: 2,
    step: 0,
    path: "K = 4",
    a: "x:3",
    b: "y",
  };
  assert.deepEqual(parse(format(address)), address);
  assert.deepEqual(parse("#view=nowhere&step=-1&trace=2x&run=r&other=1"), {
    view: "inspect",
    run: "r",
  });
});

test("another run or trace forgets the step, and another view does not", () => {
  const from = { view: "inspect", run: "r", trace: 2, step: 9 };
  assert.equal(format(changed(from, { view: "runs" })), "#view=runs&run=r&trace=2&step=9");
  assert.equal(format(changed(from, { trace: 3 })), "#view=inspect&run=r&trace=3");
  assert.equal(format(changed(from, { run: "s" })), "#view=inspect&run=s");
});

test("signed figures sort by size, and empty cells go last either way", () => {
  const cells = ["+0.10 (-0.2 to +0.4)", null, "-0.05", "+1.58", "−0.22", "–", "1,200"];
  const sorted = (sign) => cells.toSorted((a, b) => compareCells(a, b, sign));
  assert.deepEqual(sorted(1), ["−0.22", "-0.05", cells[0], "+1.58", "1,200", null, "–"]);
  assert.deepEqual(sorted(-1).slice(0, 5), sorted(1).slice(0, 5).reverse());
});

test("a search finds the step in which each match begins", () => {
  const outline = { prefill: "A", texts: [["b", " pen"], ["cil", " x"], [" PENCIL pencil"]] };
  assert.deepEqual(
    ["pencil", "ab", "none"].map((text) => search(outline, text)),
    [[0, 2], [0], []],
  );
  assert.deepEqual([neighbour(5, 1, [2, 5]), neighbour(5, -1, [2, 5]), neighbour(5, 1)], [2, 2, 6]);
});

test("news that repeats a step does not double it", () => {
  const { outline } = samples.outline;
  const part = (first, last) =>
    Object.fromEntries(
      Object.entries({ ...outline, first }).map(([key, x]) => [
        key,
        Array.isArray(x) ? x.slice(first, last) : x,
      ]),
    );
  assert.deepEqual(joined(part(0, 10), part(8)), outline);
});

test("a page is fetched once, again if it has grown, and again after a failure", async () => {
  const { page } = samples.prose;
  const answers = [new Error("down"), { ...page, steps: page.steps.slice(0, 2) }, page];
  const steps = new Steps(
    8,
    async () => {
      if (answers[0] instanceof Error) throw answers.shift();
      return answers.shift();
    },
    [],
  );
  await assert.rejects(steps.load(0));
  await Promise.all([steps.load(0), steps.load(1)]);
  assert.deepEqual([answers.length, steps.at(5)], [1, null]);
  await steps.load(5);
  assert.equal(steps.at(5).step, page.steps[5]);
});
