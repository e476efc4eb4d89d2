// What the sampler's slides say and show, worked out from their figures. Nothing here touches the
// page.

import { counted, sum } from "../common/numbers.js";
import { averageTally, leftover, outOfHundred, surplus } from "./rejection.js";

/** @import { Chances, Draw, Tally } from "./rejection.js" */

/**
 * The chances have one more entry than `tokens`, for all other tokens.
 * @typedef {Chances & { tokens: string[] }} Slot
 */

/** @typedef {[name: string, text: string]} Note */

/**
 * @typedef {object} Picture What the chart shows beyond p and q.
 * @property {number} [marked] The token whose column is picked out.
 * @property {number} [roll] A dot at this height on the marked token's q.
 * @property {"marked" | "all"} [surplus] Whose q is striped where it stands above p.
 * @property {boolean} [showsLeftover] Stripes each p where it stands above q.
 * @property {Tally} [tally] A third bar for each token.
 */

/**
 * A slide's words, the notes beside its chart, and the chart.
 * @typedef {{ words: string, notes: Note[], picture: Picture }} Telling
 */

/**
 * Returns a recorded slot with its chances as whole numbers out of 100.
 * @param {Lesson["draws"]} recorded
 * @returns {Slot}
 */
export function roundedSlot({ tokens, p, q }) {
  return { tokens, p: outOfHundred(p), q: outOfHundred(q) };
}

/** @param {number[]} values */
function indexOfLargest(values) {
  return values.indexOf(Math.max(...values));
}

/**
 * Returns the worked examples that the clicker tells. They are not random, so that a phone shows
 * what the projector does. Each roll is in the middle of its part of the bar.
 * @param {Slot} slot
 * @returns {Record<"sure" | "accepted" | "rejected", Draw>}
 */
export function exampleDraws(slot) {
  const tooSeldom = indexOfLargest(leftover(slot));
  const tooOften = indexOfLargest(surplus(slot));
  const lowRoll = Math.ceil(slot.p[tooOften] / 2);
  const highRoll = Math.ceil((slot.p[tooOften] + slot.q[tooOften]) / 2);
  return {
    sure: { drafted: tooSeldom, roll: 1, accepted: true, result: tooSeldom },
    accepted: { drafted: tooOften, roll: lowRoll, accepted: true, result: tooOften },
    rejected: { drafted: tooOften, roll: highRoll, accepted: false, result: tooSeldom },
  };
}

/**
 * Returns a token as it reads in a sentence.
 * @param {Slot} slot
 * @param {number} token
 */
function named({ tokens }, token) {
  return token < tokens.length ? `“${tokens[token]}”` : "another token";
}

/**
 * Tells what p and q are.
 * @param {Slot} slot
 * @returns {Telling}
 */
export function tellChances(slot) {
  const token = indexOfLargest(surplus(slot));
  return {
    words:
      "So far the target took its likeliest token. It can also draw one at random, with the " +
      "chances p, in orange. The drafter draws with its own chances, q, in grey. In this real " +
      "step they differ. Won't its drafts change the text?",
    notes: [
      ["Drafter", `${named(slot, token)} ${counted(slot.q[token], "time")} in 100`],
      ["Target", `${named(slot, token)} ${counted(slot.p[token], "time")} in 100`],
    ],
    picture: { marked: token },
  };
}

/**
 * Tells why a draft was accepted or rejected.
 * @param {Slot} slot
 * @param {Draw} draw
 * @returns {Telling}
 */
export function tellVerdict(slot, { drafted, roll, accepted }) {
  const p = slot.p[drafted];
  const q = slot.q[drafted];
  const draft = named(slot, drafted);
  const opening = `Say the draft is ${draft}. The drafter draws it ${counted(q, "time")} in 100`;
  /** @type {Note} */
  const draftNote = [`Draft: ${draft}`, `q = ${q}, p = ${p}`];
  if (p >= q) {
    return {
      words:
        `${opening}, and the target ${counted(p, "time")}. So it is not drafted too often, and ` +
        "such a draft is always accepted.",
      notes: [draftNote, ["Accepted", "always, as p is at least q"]],
      picture: { marked: drafted },
    };
  }

  const chance = Math.round((100 * p) / q);
  const comparison = `${roll} is ${accepted ? "not over" : "over"} ${p}`;
  const rolling = `We roll a number from 1 to ${q}, and get ${roll}.`;
  const words = accepted
    ? `${opening}, the target only ${p}. That is too often, so only ${p} of every ${q} may stay. ` +
      `${rolling} That is in the bar's solid part: accepted.`
    : `Another time the draft is ${draft} again. ${rolling} That is above the target's ${p}, in ` +
      "the bar's striped part: rejected.";
  return {
    words,
    notes: [
      draftNote,
      ["Chance to stay", `p ÷ q = ${p} ÷ ${q} ≈ ${chance}%`],
      [accepted ? "Accepted" : "Rejected", `the roll ${comparison}`],
    ],
    picture: { marked: drafted, roll, surplus: "marked" },
  };
}

/**
 * Tells how a rejected draft was replaced.
 * @param {Slot} slot
 * @param {Draw} draw
 * @returns {Telling}
 */
export function tellReplacement(slot, { drafted, roll, result }) {
  const parts = leftover(slot);
  const total = sum(parts);
  const replacement = named(slot, result);
  const p = slot.p[drafted];
  const reason = p === 0 ? "as p is 0" : `as ${roll} is over ${p}`;
  return {
    words:
      "A rejected draft is replaced by a token that the drafter draws too seldom. We draw it " +
      `from the leftover: the striped parts, where p is above q. They add up to ${total}. This ` +
      `time we get ${replacement}, whose part is ${slot.p[result]} − ${slot.q[result]} = ` +
      `${parts[result]}.`,
    notes: [
      ["Rejected", `${named(slot, drafted)}, ${reason}`],
      ["Leftover, p − q", `${parts.filter((part) => part > 0).join(" + ")} = ${total}`],
      [`Replaced by ${replacement}`, `its chance: ${parts[result]} in ${total}`],
    ],
    picture: { marked: result, showsLeftover: true },
  };
}

/**
 * Tells why the accepted drafts and the replacements add up to p.
 * @param {Slot} slot
 * @returns {Telling}
 */
export function tellAverage(slot) {
  const tally = averageTally(slot);
  const { results, replacements } = tally;
  const rejected = sum(surplus(slot));
  const token = indexOfLargest(replacements);
  const accepted = results[token] - replacements[token];
  return {
    words:
      `Of 100 drafts, on average ${100 - rejected} are accepted, in blue. The other ${rejected} ` +
      "are replaced from the leftover. Stacked up, they reach exactly p, for every token. So a " +
      "poor drafter costs speed, but never changes the text's chances.",
    notes: [
      [`${named(slot, token)} is accepted`, `${counted(accepted, "time")} in 100`],
      ["It is the replacement", counted(replacements[token], "time")],
      ["Together", `${accepted} + ${replacements[token]} = ${results[token]}, its p`],
    ],
    picture: { marked: token, surplus: "all", tally },
  };
}

/**
 * Tells how near the results of many draws came to p.
 * @param {Slot} slot
 * @param {Tally} tally
 * @param {number} count The draws that were made.
 * @returns {Telling}
 */
export function tellMany(slot, tally, count) {
  const gap = Math.max(...tally.results.map((times, token) => Math.abs(times - slot.p[token])));
  const tooOften = indexOfLargest(surplus(slot));
  const nearness =
    gap === 0
      ? "Rounded, each equals the target's p."
      : `Each is within ${gap} of the target's p. That gap is luck, and tends to shrink with ` +
        "more draws.";
  return {
    words:
      `Your browser has just made ${counted(count, "draw")} by these rules. The third bars ` +
      `show how often each token came out, in 100. ${nearness}`,
    notes: [
      ["Accepted", `${Math.round(100 - sum(tally.replacements))} drafts in 100`],
      [named(slot, tooOften), `has q = ${slot.q[tooOften]}, p = ${slot.p[tooOften]}`],
      ["It came out", `${counted(tally.results[tooOften], "time")} in 100`],
    ],
    picture: { marked: tooOften, tally },
  };
}
