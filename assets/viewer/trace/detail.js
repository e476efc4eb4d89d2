// Why a step ended, and the numbers of one slot.

import { el, remark, token } from "../common/dom.js";
import { clamp, counted, fixed, probability } from "../common/numbers.js";
import { CAUSES } from "../common/palette.js";
import { explained, term } from "../common/terms.js";
import { onwardFrom } from "../lattice/layout.js";
import { asCell } from "./cells.js";
import { phaseCaption } from "./player.js";

const TOP_MEANING = "Its own probabilities, before any penalty or sampling setting.";
const TOP_ASSUMPTION = "These assume the rejected draft, which is not in the answer.";

/**
 * Returns the slot that the numbers are about, or null if none may be told yet.
 * @param {Scene} scene
 */
export function slotInQuestion({ step, focus, reveal }) {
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
  const words = reveal ? explained(phaseCaption(reveal.phase, scene)) : causeWords(scene.note);
  /** @type {(HTMLElement | null)[]} */
  const parts = [el("p", { class: "lens-sentence" }, words)];
  if (other && !reveal) {
    const comparison =
      `The pink path (${other.name}) matches the text for ${counted(other.accepted, "draft")}, ` +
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
 * Returns the cause of a step's end, as a badge, and the sentence about it.
 * @param {Note} note
 */
function causeWords({ cause, sentence }) {
  const style = `--colour:${CAUSES[cause].colour}`;
  return [el("span", { class: "lens-cause", style }, term(cause)), ...explained(sentence)];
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
    addIfNew(step.candidates?.[slot][0], "first candidate");
  }
  return roles;
}

/**
 * Returns what the transition adds to a token's own score, if both are known.
 * @param {Values} values
 */
function addedScore({ unary, score }) {
  return unary == null || score == null ? null : Number(score) - Number(unary);
}

/**
 * A row of a slot's table.
 * @typedef {object} Measure
 * @property {(string | HTMLElement)[]} name
 * @property {(values: Values) => Figure | null | undefined} value
 * @property {(value: Figure | null | undefined) => string} write
 */

/**
 * Returns the rows of a slot's table. Greedy, q and p are only ever 0 or 1, and are left out.
 * @param {Scene} scene
 */
function measuresOf({ step, manner, reveal }) {
  /** @type {Measure[]} */
  const measures = [];
  if (step.unary) {
    const name = explained("own score (unary)");
    measures.push({ name, value: ({ unary }) => unary, write: fixed });
  }
  if (step.scores) {
    measures.push(
      { name: ["+ ", term(manner.pairScorer)], value: addedScore, write: fixed },
      { name: explained("= transition score"), value: ({ score }) => score, write: fixed },
    );
  }
  if (manner.sampled && (step.picks || step.q || step.p)) {
    measures.push(
      { name: [term("q", "drafter's chance, q")], value: ({ q }) => q, write: probability },
      // While a step is played, p would give the verdict away.
      {
        name: [term("p", "target's chance, p")],
        value: ({ p }) => (reveal ? "?" : p),
        write: probability,
      },
    );
  }
  return measures;
}

/**
 * Returns the table of scores that is on screen, for a file.
 * @param {Scene} scene
 * @param {number} index The step's number.
 * @returns {SavedTable}
 */
export function savedScores(scene, index) {
  const slot = slotInQuestion(scene) ?? 0;
  const measures = measuresOf(scene);
  // The page's rows add up, and begin with a sign that a spreadsheet would take for a formula.
  const names = measures.map(({ name }) => el("p", {}, name).textContent ?? "");
  const columns = names.map((name) => name.replace("+ ", "added by the ").replace("= ", ""));
  const rows = [];
  const shown = [];
  for (const [id, role] of rolesIn(scene, slot)) {
    const values = valuesOf(scene.step, slot, id);
    const label = scene.labels[id];
    rows.push([label, role, ...measures.map(({ value }) => asCell(value(values)))]);
    shown.push([label, role, ...measures.map(({ value, write }) => write(value(values)))]);
  }
  const title = `Scores in step ${index}, slot ${slot}`;
  return { title, columns: ["token", "role", ...columns], rows, shown };
}

/**
 * Makes a table of the tokens that matter in a slot, or null if they have no figures.
 * @param {Scene} scene
 * @param {number} slot
 */
function scoreTable(scene, slot) {
  const measures = measuresOf(scene);
  if (!measures.length) {
    return null;
  }
  const roles = rolesIn(scene, slot);
  const heads = [...roles].map(([id, role]) => {
    const label = scene.labels[id];
    return el("th", { scope: "col", title: label }, el("small", {}, role), token(label));
  });
  const values = [...roles.keys()].map((id) => valuesOf(scene.step, slot, id));
  const rows = measures.map(({ name, value, write }) => {
    const cells = values.map((tokenValues) => el("td", {}, write(value(tokenValues))));
    return el("tr", {}, el("th", { scope: "row" }, name), cells);
  });
  const head = el("tr", {}, el("th", {}, `Slot ${slot}`), heads);
  return el("table", { class: "lens-numbers" }, head, rows);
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
function judgementSentences({ step, note, manner, focus }, slot) {
  const sentences = [];
  if (focus && manner.sampled && note.chances[slot] != null) {
    const chance = probability(note.chances[slot]);
    sentences.push(`The draft's chance of being accepted, min(1, p / q), was ${chance}. `);
  }
  if (step.confidence) {
    const confidence = `${fixed(100 * Number(step.confidence[slot]), 0)}%`;
    sentences.push(
      `The draft was ${fateOf(step, slot)}; the drafter was ${confidence} confident. `,
    );
  }
  if (manner.sampled && slot > step.accepted) {
    sentences.push("Here p assumes the rejected draft, which is not in the answer. ");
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
    parts.push("After this candidate, the best scores lead to:");
    parts.push(...onward.flatMap((id) => [" ", token(labels[id])]));
  }
  return parts.length ? remark(parts) : null;
}

/**
 * Makes the list of the target's likeliest tokens in a slot, or null if they are unknown or untold.
 * @param {Scene} scene
 * @param {number} slot
 */
export function targetTop({ step, labels, reveal }, slot) {
  const top = step.target_top?.[slot];
  if (!top || reveal) {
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
  return el(
    "section",
    { class: "lens-top" },
    el("h4", {}, targetTopTitle(step, slot)),
    remark(TOP_MEANING),
    el("ol", {}, rows),
    slot > step.accepted && remark(TOP_ASSUMPTION),
  );
}

/**
 * @param {Step} step
 * @param {number} slot
 */
function targetTopTitle(step, slot) {
  const lastPlace = slot ? "after the drafts" : "in this step";
  const place = slot < step.path.length ? `in slot ${slot}` : lastPlace;
  return `The target's likeliest tokens ${place}`;
}

/**
 * Returns the list of the target's likeliest tokens that is on screen, for a file.
 * @param {Scene} scene
 * @returns {SavedTable}
 */
export function savedTargetTop(scene) {
  const { step, labels } = scene;
  const slot = slotInQuestion(scene) ?? 0;
  const { ids = [], logprobs = [] } = step.target_top?.[slot] ?? {};
  const shares = logprobs.map((logprob) => Math.exp(Number(logprob)));
  return {
    title: targetTopTitle(step, slot),
    note: slot > step.accepted ? `${TOP_MEANING} ${TOP_ASSUMPTION}` : TOP_MEANING,
    columns: ["token", "probability"],
    rows: ids.map((id, rank) => [labels[id], shares[rank]]),
    shown: ids.map((id, rank) => [labels[id], `${fixed(100 * shares[rank], 1)}%`]),
  };
}
