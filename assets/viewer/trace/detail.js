// Why a step ended, and the numbers of one slot.

import { el, remark, token } from "../common/dom.js";
import { clamp, fixed, probability } from "../common/numbers.js";
import { CAUSES } from "../common/palette.js";
import { onwardFrom } from "../lattice/layout.js";
import { heatMap } from "./heat_map.js";
import { phaseCaption } from "./player.js";

/**
 * Returns the slot that the numbers are about, or null if none may be told yet.
 * @param {Scene} scene
 */
function slotInQuestion({ step, focus, reveal }) {
  if (focus) {
    return focus.slot;
  }
  if (!reveal) {
    return step.accepted;
  }
  return reveal.upto ? reveal.upto - 1 : null;
}

/**
 * Makes what stands beside the lattice: why the step ended, and the scores of one slot.
 * @param {Scene} scene
 */
export function explanation(scene) {
  const { step, reveal, other } = scene;
  const words = reveal ? phaseCaption(reveal.phase, scene) : causeWords(scene.note);
  /** @type {(HTMLElement | null)[]} */
  const parts = [el("p", { class: "lens-sentence" }, words)];
  if (other && !reveal) {
    const comparison =
      `With ${other.name}, ${other.accepted} of the drafts match the text, ` +
      `against ${step.accepted} accepted here.`;
    parts.push(el("p", { class: "lens-other" }, comparison));
  }
  const slot = slotInQuestion(scene);
  if (slot !== null && slot < step.path.length) {
    parts.push(scoreTable(scene, slot), slotRemark(scene, slot));
  }
  return parts;
}

/**
 * Makes what stands under the lattice: the target's top tokens, and the transitions, of one slot.
 * @param {Scene} scene
 */
export function slotFigures(scene) {
  const slot = slotInQuestion(scene);
  if (slot === null) {
    return [];
  }
  return [scene.reveal ? null : targetTop(scene, slot), heatMap(scene, slot)];
}

/**
 * Returns the cause of a step's end, as a badge, and the sentence about it.
 * @param {Note} note
 */
function causeWords({ cause, sentence }) {
  const style = `--colour:${CAUSES[cause].colour}`;
  return [el("span", { class: "lens-cause", style }, cause), sentence];
}

/**
 * Returns what a step has recorded of a token in a slot.
 * @param {Step} step
 * @param {number} slot
 * @param {number} id
 * @returns {Values}
 */
function valuesOf(step, slot, id) {
  if (id === step.path[slot] && step.picks) {
    return step.picks[slot];
  }
  const column = step.candidates?.[slot]?.indexOf(id) ?? -1;
  if (column < 0) {
    return { p: outsiderProbability(step, slot, id) };
  }
  /** @param {Grid | undefined} grid */
  const valueIn = (grid) => grid?.[slot]?.[column];
  return {
    unary: valueIn(step.unary),
    score: valueIn(step.walk_scores),
    q: valueIn(step.q),
    p: valueIn(step.p),
  };
}

/**
 * Returns the target's probability of a token that is no candidate, if the step has recorded it.
 * @param {Step} step
 * @param {number} slot
 * @param {number} id
 */
function outsiderProbability(step, slot, id) {
  const top = step.target_top?.[slot];
  const isFinal = slot === step.accepted && id === step.emitted[slot];
  const finalP = isFinal ? step.final?.p : undefined;
  return top?.p[top.ids.indexOf(id)] ?? finalP;
}

/**
 * Returns the tokens that a slot's table lists: the role of each, by its id.
 * @param {Scene} scene
 * @param {number} slot
 */
function rolesIn({ step, note, focus, reveal }, slot) {
  const roles = new Map([[step.path[slot], "drafted"]]);

  /**
   * @param {number | null | undefined} id
   * @param {string} role
   */
  function addIfNew(id, role) {
    if (id != null && !roles.has(id)) {
      roles.set(id, role);
    }
  }

  if (!reveal && slot === step.accepted) {
    addIfNew(note.wanted, "wanted");
  }
  addIfNew(focus?.id, "selected");
  if (roles.size === 1) {
    addIfNew(step.candidates?.[slot][0], "top 1");
  }
  return roles;
}

/**
 * Returns the columns of a slot's table. Greedy, q and p are only ever 0 or 1, and are left out.
 * @param {Scene} scene
 */
function scoreColumns({ step, manner }) {
  const columns = [];
  if (step.unary) {
    columns.push("unary");
  }
  if (step.scores) {
    columns.push("+ edge", "= score");
  }
  if (manner.sampled && (step.picks || step.q || step.p)) {
    columns.push("q", "p");
  }
  return columns;
}

/**
 * Returns a token's figures as text, by column.
 * @param {Values} values
 * @param {boolean} hidesP Whether the target's probability would give the verdict away.
 * @returns {Record<string, string>}
 */
function scoreCells({ unary, score, q, p }, hidesP) {
  const edge = unary == null || score == null ? null : Number(score) - Number(unary);
  return {
    unary: fixed(unary),
    "+ edge": fixed(edge),
    "= score": fixed(score),
    q: probability(q),
    p: hidesP ? "?" : probability(p),
  };
}

/**
 * Makes the table of the tokens that matter in a slot, or null if they have no figures.
 * @param {Scene} scene
 * @param {number} slot
 */
function scoreTable(scene, slot) {
  const columns = scoreColumns(scene);
  if (!columns.length) {
    return null;
  }
  const heads = [`Slot ${slot}`, ...columns].map((name) => el("th", {}, name));
  const rows = [...rolesIn(scene, slot)].map(([id, role]) => {
    const texts = scoreCells(valuesOf(scene.step, slot, id), Boolean(scene.reveal));
    const name = el("td", {}, token(scene.labels[id]), " ", el("small", {}, role));
    const cells = columns.map((column) => el("td", {}, texts[column]));
    return el("tr", {}, name, cells);
  });
  return el("table", { class: "lens-numbers" }, el("tr", {}, heads), rows);
}

/**
 * Returns in words what became of a slot's draft.
 * @param {Step} step
 * @param {number} slot
 */
function fateOf(step, slot) {
  if (slot < step.accepted) {
    return "accepted";
  }
  if (slot >= step.verified) {
    return "not verified";
  }
  return slot === step.accepted ? "rejected" : "never reached";
}

/**
 * Returns the sentences about how a slot's draft was judged.
 * @param {Scene} scene
 * @param {number} slot
 */
function judgementSentences({ step, note, manner }, slot) {
  const sentences = [];
  if (manner.sampled && note.chances[slot] != null) {
    sentences.push(`Acceptance probability, min(1, p / q): ${probability(note.chances[slot])}. `);
  }
  if (step.confidence) {
    sentences.push(`Confidence ${fixed(step.confidence[slot])}; it was ${fateOf(step, slot)}. `);
  }
  if (manner.sampled && slot > step.accepted) {
    sentences.push("Past the rejection, p rests on a wrong token. ");
  }
  return sentences;
}

/**
 * Makes the remark under a slot's table, or null if there is nothing to say.
 * @param {Scene} scene
 * @param {number} slot
 */
function slotRemark(scene, slot) {
  const { labels, focus, reveal } = scene;
  /** @type {(string | HTMLElement)[]} */
  const parts = reveal ? [] : judgementSentences(scene, slot);
  const onward = focus ? onwardFrom(scene, focus) : [];
  if (onward.length) {
    parts.push("From here a greedy walk goes on:");
    parts.push(...onward.flatMap((id) => [" ", token(labels[id])]));
  }
  return parts.length ? remark(parts) : null;
}

/**
 * Makes the list of the target's likeliest tokens in a slot, or null if they were not recorded.
 * @param {Scene} scene
 * @param {number} slot
 */
function targetTop({ step, labels }, slot) {
  const top = step.target_top?.[slot];
  if (!top) {
    return null;
  }
  const rows = top.ids.map((id, index) => {
    const percentage = 100 * Math.exp(Number(top.logprobs[index]));
    const bar = el("i", { style: `width:${clamp(percentage || 0, 0, 100)}%` });
    return el(
      "li",
      {},
      token(labels[id]),
      el("span", { class: "lens-meter" }, bar),
      el("span", {}, `${fixed(percentage, 1)}%`),
    );
  });
  const place = slot < step.path.length ? `in slot ${slot}` : "after the drafts";
  return el(
    "section",
    { class: "lens-top" },
    el("h4", {}, `The target's top tokens ${place}`),
    el("ol", {}, rows),
    slot > step.accepted && remark("Past the rejection, these rest on a wrong token."),
  );
}
