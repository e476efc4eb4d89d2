import assert from "node:assert/strict";
import { test } from "node:test";

import { changedAddress, formatAddress, parseAddress } from "../../assets/viewer/app/address.js";
import { compareCells } from "../../assets/viewer/report/cells.js";
import { joined, neighbour, nextRound, search } from "../../assets/viewer/trace/outline.js";
import { Steps } from "../../assets/viewer/trace/steps.js";
import * as samples from "../../build/samples.js";

/** Returns the steps of an outline from `first` up to `end`. */
function partOf(outline, first, end) {
  return {
    first,
    prefill: outline.prefill,
    lengths: outline.lengths.slice(first, end),
    causes: outline.causes.slice(first, end),
    texts: outline.texts.slice(first, end),
    sources: outline.sources.slice(first, end),
  };
}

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
  assert.deepEqual(parseAddress(formatAddress(address)), address);
  const faulty = "#view=nowhere&step=-1&trace=2x&run=r&other=1";
  assert.deepEqual(parseAddress(faulty), { view: "inspect", run: "r" });
});

test("another run or trace forgets the step, and another view does not", () => {
  const from = { view: "inspect", run: "r", trace: 2, step: 9 };
  const hashAfter = (changes) => formatAddress(changedAddress(from, changes));
  assert.equal(hashAfter({ view: "runs" }), "#view=runs&run=r&trace=2&step=9");
  assert.equal(hashAfter({ trace: 3 }), "#view=inspect&run=r&trace=3");
  assert.equal(hashAfter({ run: "s" }), "#view=inspect&run=s");
});

test("an engine's counters stay open, with their costs, until a run is opened", () => {
  const from = { view: "whatif", run: "r", a: "log:l", log: "l", costs: "1" };
  const hashAfter = (changes) => formatAddress(changedAddress(from, changes));
  assert.equal(hashAfter({ view: "compare" }), "#view=compare&run=r&a=log:l&log=l&costs=1");
  assert.equal(hashAfter({ log: "m" }), "#view=whatif&run=r&log=m");
  assert.equal(hashAfter({ view: "inspect" }), "#view=inspect&run=r");
});

test("signed figures sort by size, and empty cells go last either way", () => {
  const withInterval = "+0.10 (-0.2 to +0.4)";
  const cells = [withInterval, null, "-0.05", "+1.58", "−0.22", "–", "1,200"];
  const ascending = cells.toSorted((first, second) => compareCells(first, second, 1));
  const descending = cells.toSorted((first, second) => compareCells(first, second, -1));
  assert.deepEqual(ascending, ["−0.22", "-0.05", withInterval, "+1.58", "1,200", null, "–"]);
  assert.deepEqual(descending, ["1,200", "+1.58", withInterval, "-0.05", "−0.22", null, "–"]);
});

test("a search finds the step in which each match begins", () => {
  const outline = { prefill: "A", texts: [["b", " pen"], ["cil", " x"], [" PENCIL pencil"]] };
  assert.deepEqual(search(outline, "pencil"), [0, 2]);
  assert.deepEqual(search(outline, "ab"), [0]);
  assert.deepEqual(search(outline, "none"), []);
});

test("the arrows go round a filter's steps", () => {
  assert.equal(neighbour(5, 1, [2, 5]), 2);
  assert.equal(neighbour(5, -1, [2, 5]), 2);
  assert.equal(neighbour(5, 1), 6);
});

test("news that repeats a step does not double it", () => {
  const { outline } = samples.outline;
  assert.deepEqual(joined(partOf(outline, 0, 10), partOf(outline, 8)), outline);
});

test("a page is fetched once, again if it has grown, and again after a failure", async () => {
  const { page } = samples.prose;
  const answers = [new Error("down"), { ...page, steps: page.steps.slice(0, 2) }, page];

  async function fetchPage() {
    const answer = answers.shift();
    if (answer instanceof Error) {
      throw answer;
    }
    return answer;
  }

  const steps = new Steps(8, fetchPage, []);
  await assert.rejects(steps.load(0));
  await Promise.all([steps.load(0), steps.load(1)]);
  assert.equal(answers.length, 1);
  assert.equal(steps.at(5), null);
  await steps.load(5);
  assert.equal(steps.at(5).step, page.steps[5]);
});

test("a game passes over steps with no drafts, and those that a replay's step has told", () => {
  const outline = {
    causes: ["plain", "overruled", "overruled", "overruled", "plain", "overruled", "plain"],
    lengths: [1, 4, 1, 1, 1, 2, 1],
    texts: [["a"], ["b"], ["c", "d"], ["e"], ["f"], ["g", "h"], ["i"]],
  };
  assert.equal(nextRound(outline, -1), 1);
  assert.equal(nextRound(outline, 1), 5);
  assert.equal(nextRound(outline, 2), 3);
  assert.equal(nextRound(outline, 5), 7);
});
