import assert from "node:assert/strict";
import { test } from "node:test";

import { range, sum } from "../../assets/viewer/common/numbers.js";
import { drawMany, drawOnce, outOfHundred } from "../../assets/viewer/learn/rejection.js";
import {
  exampleDraws,
  roundedSlot,
  tellAverage,
  tellMany,
  tellReplacement,
  tellVerdict,
} from "../../assets/viewer/learn/sampler_words.js";
import { lesson } from "../../build/samples.js";

const RECORDED = roundedSlot(lesson.draws);

/** Returns a source of random numbers that gives the same ones in every run. */
function seeded(seed) {
  let state = seed;
  return () => {
    state = (state * 48271) % 2147483647;
    return state / 2147483647;
  };
}

/** Returns the lesson's slot, and others whose chances are often 0, 1 or equal. */
function slots() {
  const random = seeded(29);
  const chances = () => outOfHundred(range(5).map(() => random() ** 4));
  const tokens = ["a", "b", "c", "d"];
  return [RECORDED, ...range(60).map(() => ({ tokens, p: chances(), q: chances() }))];
}

/** Returns every draw that a slot can give, each with its chance. */
function everyDraw(slot) {
  const tickets = sum(slot.p.map((chance, token) => Math.max(0, chance - slot.q[token])));
  const draws = [];
  for (const [token, sides] of slot.q.entries()) {
    const firstTicket = sum(slot.q.slice(0, token));
    for (const side of range(sides)) {
      for (const ticket of range(tickets)) {
        const numbers = [(firstTicket + 0.5) / 100, (side + 0.5) / sides, (ticket + 0.5) / tickets];
        draws.push({ draw: drawOnce(slot, () => numbers.shift()), chance: 1 / tickets });
      }
    }
  }
  return draws;
}

/** Returns all that a telling says, as one text. */
function textOf({ words, notes }) {
  return [words, ...notes.flat()].join(" | ");
}

/** Returns the numbers that a pattern catches in a text. */
function numbersIn(text, pattern) {
  assert.match(text, pattern);
  return text.match(pattern).slice(1).map(Number);
}

test("rounded chances add up to 100, stay within 1, and leave a 0 as it is", () => {
  const random = seeded(5);
  for (const size of range(500).map((index) => 1 + (index % 9))) {
    const weights = [0, ...range(size).map(() => random() ** 3)];
    const rounded = outOfHundred(weights);
    assert.equal(sum(rounded), 100);
    assert.equal(rounded[0], 0);
    for (const [index, weight] of weights.entries()) {
      assert.ok(Math.abs(rounded[index] - (100 * weight) / sum(weights)) < 1);
    }
  }
});

test("over every possible draw, each token comes out with exactly the target's chance", () => {
  for (const slot of slots()) {
    const results = slot.p.map(() => 0);
    for (const { draw, chance } of everyDraw(slot)) {
      results[draw.result] += chance;
    }
    for (const [token, chance] of slot.p.entries()) {
      assert.ok(Math.abs(results[token] - chance) < 1e-6);
    }
  }
});

test("the words of every possible draw follow from the figures that they give", () => {
  for (const slot of slots().slice(0, 15)) {
    for (const { draw } of everyDraw(slot)) {
      const text = textOf(tellVerdict(slot, draw));
      const [q, p] = numbersIn(text, /q = (\d+), p = (\d+)/);
      assert.deepEqual([q, p], [slot.q[draw.drafted], slot.p[draw.drafted]]);
      assert.doesNotMatch(text, /undefined|NaN|\b1 times/);
      assert.equal(text.includes("| Accepted"), draw.accepted);
      assert.equal(text.includes("always accepted"), p >= q);
      if (p < q) {
        const [top, bottom, percent] = numbersIn(text, /(\d+) ÷ (\d+) ≈ (\d+)%/);
        assert.deepEqual([top, bottom], [p, q]);
        assert.ok(Math.abs(percent - (100 * top) / bottom) <= 0.5);
        const [sides, roll] = numbersIn(text, /from 1 to (\d+), and get (\d+)/);
        assert.ok(sides === q && roll >= 1 && roll <= q);
        assert.equal(text.includes("solid part: accepted"), roll <= p);
        assert.equal(text.includes(`${roll} is over ${p}`), roll > p);
      }
    }
  }
});

test("a replacement has a part of the leftover, and the parts add up", () => {
  for (const slot of slots().slice(0, 15)) {
    for (const { draw } of everyDraw(slot).filter(({ draw }) => !draw.accepted)) {
      const telling = tellReplacement(slot, draw);
      const [p, q, part] = numbersIn(telling.words, /(\d+) − (\d+) = (\d+)/);
      assert.deepEqual([p, q, part], [slot.p[draw.result], slot.q[draw.result], p - q]);
      assert.ok(part > 0);
      const terms = telling.notes[1][1].match(/\d+/g).map(Number);
      const total = terms.pop();
      assert.equal(sum(terms), total);
      assert.deepEqual(numbersIn(textOf(telling), /chance: (\d+) in (\d+)/), [part, total]);
    }
  }
});

test("on average the accepted drafts and the replacements reach exactly p", () => {
  for (const slot of slots()) {
    const telling = tellAverage(slot);
    assert.deepEqual(telling.picture.tally.results, slot.p);
    const [accepted, replaced] = numbersIn(telling.words, /average (\d+) .* other (\d+)/);
    assert.equal(accepted, sum(slot.p.map((chance, token) => Math.min(chance, slot.q[token]))));
    assert.equal(replaced, sum(telling.picture.tally.replacements));
    const [first, second, total] = numbersIn(textOf(telling), /(\d+) \+ (\d+) = (\d+)/);
    assert.deepEqual([first + second, total], [total, slot.p[telling.picture.marked]]);
  }
});

test("the gap that is told of many draws is that of their bars", () => {
  const random = seeded(11);
  const gaps = { 100: [], 10000: [] };
  for (const count of range(60).map((index) => (index % 2 ? 100 : 10000))) {
    const tally = drawMany(RECORDED, count, random);
    const gap = Math.max(...tally.results.map((times, at) => Math.abs(times - RECORDED.p[at])));
    const claim = gap ? `within ${gap} of` : "each equals";
    assert.ok(tellMany(RECORDED, tally, count).words.includes(claim));
    gaps[count].push(gap);
  }
  assert.ok(gaps[10000].includes(0));
  assert.ok(sum(gaps[10000]) < sum(gaps[100]) / 3, "the gap tends to shrink with more draws");
});

test("the lesson's slot shows each case, and its column of others is always rejected", () => {
  const { sure, accepted, rejected } = exampleDraws(RECORDED);
  const possible = new Set(everyDraw(RECORDED).map(({ draw }) => JSON.stringify(draw)));
  for (const example of [sure, accepted, rejected]) {
    assert.ok(possible.has(JSON.stringify(example)));
  }
  assert.match(tellVerdict(RECORDED, sure).words, /always accepted/);
  assert.match(tellVerdict(RECORDED, accepted).words, /We roll.*accepted/);
  assert.match(tellVerdict(RECORDED, rejected).words, /We roll.*rejected/);
  assert.ok(lesson.draws.p.at(-1) < 0.001);
});
