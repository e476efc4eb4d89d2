// Why a step ended, and the numbers of one slot.

import { el, fill, remark, token } from "../common/dom.js";
import { clamp, fixed, probability } from "../common/numbers.js";
import { CAUSES, COLOURS, tint } from "../common/palette.js";
import { look } from "../common/theme.js";
import { onwardFrom } from "../lattice/layout.js";
import { caption } from "./player.js";

/** The slot that the numbers are about; null if none may be told yet. @param {Scene} scene */
function slotOf({ step, focus, reveal }) {
  if (focus) return focus.slot;
  return reveal ? (reveal.upto ? reveal.upto - 1 : null) : step.accepted;
}

/** @param {Scene} scene */
export function why(scene) {
  const { step, note, reveal, other } = scene;
  const slot = slotOf(scene) ?? Infinity;
  const cause = el(
    "span",
    { class: "lens-cause", style: `--colour:${CAUSES[note.cause].colour}` },
    note.cause,
  );
  return [
    el(
      "p",
      { class: "lens-sentence" },
      reveal ? caption(reveal.phase, scene) : [cause, note.sentence],
    ),
    !reveal &&
      other &&
      el(
        "p",
        { class: "lens-other" },
        `With ${other.name}, ${other.accepted} of the drafts match the text, against ${step.accepted} accepted here.`,
      ),
    slot < step.path.length && [scoreTable(scene, slot), slotRemarks(scene, slot)],
  ].flat();
}

/** @param {Scene} scene */
export function slotFigures(scene) {
  const slot = slotOf(scene);
  return slot === null ? [] : [!scene.reveal && targetTop(scene, slot), heatMap(scene, slot)];
}

/** @param {Step} step @param {number} slot @param {number} id @returns {Values} */
function valuesOf(step, slot, id) {
  if (id === step.path[slot] && step.picks) return step.picks[slot];
  const column = step.candidates?.[slot]?.indexOf(id) ?? -1;
  const at = (/** @type {Grid | undefined} */ grid) => grid?.[slot]?.[column];
  if (column >= 0)
    return { unary: at(step.unary), score: at(step.walk_scores), q: at(step.q), p: at(step.p) };
  const top = step.target_top?.[slot];
  const final = slot === step.accepted && id === step.emitted[slot] ? step.final?.p : undefined;
  return { p: top?.p[top.ids.indexOf(id)] ?? final };
}

/** Greedy, q and p are only ever 0 or 1, so they are left out. @param {Scene} scene @param {number} slot */
function scoreTable({ step, note, labels, focus, reveal, manner }, slot) {
  const roles = new Map([[step.path[slot], "drafted"]]);
  const add = (/** @type {number | null | undefined} */ id, role = "") =>
    id != null && !roles.has(id) && roles.set(id, role);
  if (!reveal && slot === step.accepted) add(note.wanted, "wanted");
  add(focus?.id, "selected");
  if (roles.size < 2) add(step.candidates?.[slot][0], "top 1");
  const heads = [
    ...(step.unary ? ["unary"] : []),
    ...(step.scores ? ["+ edge", "= score"] : []),
    ...(manner.sampled ? ["q", "p"] : []),
  ];
  const rows = [...roles].map(([id, role]) => {
    const { unary, score, q, p } = valuesOf(step, slot, id);
    const edge = unary == null || score == null ? null : Number(score) - Number(unary);
    /** @type {Record<string, string>} */
    const cells = {
      unary: fixed(unary),
      "+ edge": fixed(edge),
      "= score": fixed(score),
      q: probability(q),
      p: reveal ? "?" : probability(p),
    };
    return el(
      "tr",
      {},
      el("td", {}, token(labels[id]), " ", el("small", {}, role)),
      heads.map((head) => el("td", {}, cells[head])),
    );
  });
  const top = el(
    "tr",
    {},
    [`Slot ${slot}`, ...heads].map((head) => el("th", {}, head)),
  );
  return heads.length > 0 && el("table", { class: "lens-numbers" }, top, rows);
}

/** @param {Scene} scene @param {number} slot */
function slotRemarks(scene, slot) {
  const { step, note, labels, focus, reveal, manner } = scene;
  const fate =
    slot < step.accepted
      ? "accepted"
      : slot >= step.verified
        ? "not verified"
        : slot === step.accepted
          ? "rejected"
          : "never reached";
  const chance = manner.sampled ? note.chances[slot] : null;
  const onward = focus ? onwardFrom(scene, focus) : [];
  const judged = [
    chance != null && `Acceptance probability, min(1, p / q): ${probability(chance)}. `,
    step.confidence && `Confidence ${fixed(step.confidence[slot])}; it was ${fate}. `,
    manner.sampled && slot > step.accepted && "Past the rejection, p rests on a wrong token. ",
  ];
  const parts = [
    ...(reveal ? [] : judged),
    onward.length > 0 && "From here a greedy walk goes on:",
    ...onward.flatMap((id) => [" ", token(labels[id])]),
  ];
  return parts.some(Boolean) && remark(parts);
}

/** @param {Scene} scene @param {number} slot */
function targetTop({ step, labels }, slot) {
  const top = step.target_top?.[slot];
  if (!top) return null;
  const rows = top.ids.map((id, index) => {
    const share = 100 * Math.exp(Number(top.logprobs[index]));
    const bar = el("i", { style: `width:${clamp(share || 0, 0, 100)}%` });
    return el(
      "li",
      {},
      token(labels[id]),
      el("span", { class: "lens-meter" }, bar),
      el("span", {}, `${fixed(share, 1)}%`),
    );
  });
  const late = slot > step.accepted && remark("Past the rejection, these rest on a wrong token.");
  return el(
    "section",
    { class: "lens-top" },
    el(
      "h4",
      {},
      `The target's top tokens ${slot < step.path.length ? `in slot ${slot}` : "after the drafts"}`,
    ),
    el("ol", {}, rows),
    late,
  );
}

/** The transition term alone, with a row for each predecessor. @param {Scene} scene @param {number} slot */
function heatMap({ step, labels }, slot) {
  const [grid, { unary, candidates }] = [step.scores?.[slot], step];
  if (!grid || !unary || !candidates) return null;
  const [k, size] = [grid[0].length, 256];
  const cell = size / k;
  const terms = grid.map((row) =>
    row.map((score, column) => Number(score) - Number(unary[slot][column])),
  );
  const largest = terms
    .flat()
    .reduce((most, term) => (Number.isFinite(term) ? Math.max(most, Math.abs(term)) : most), 0.01);
  const canvas = el("canvas", {
    width: size,
    height: Math.ceil(cell * grid.length),
    role: "img",
    "aria-label": "Transition heat map",
  });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  terms.forEach((row, from) =>
    row.forEach((term, to) => {
      const colour = term > 0 ? COLOURS.accepted : COLOURS.rejected;
      pen.fillStyle = Number.isFinite(term)
        ? tint(colour, 0.06 + (0.94 * Math.abs(term)) / largest)
        : COLOURS.grey;
      pen.fillRect(to * cell, from * cell, cell * 0.92, cell * 0.92);
    }),
  );
  const before = slot ? candidates[slot - 1] : [step.anchor];
  const taken = [
    slot ? before.indexOf(step.path[slot - 1]) : 0,
    candidates[slot].indexOf(step.path[slot]),
  ];
  Object.assign(pen, { strokeStyle: look().ink, lineWidth: 3 });
  if (Math.min(...taken) >= 0)
    pen.strokeRect(taken[1] * cell + 1, taken[0] * cell + 1, cell - 3, cell - 3);
  const rows = slot ? `A row is a candidate of slot ${slot - 1}` : "The row is the anchor";
  const hint = `${rows}, and a column one of slot ${slot}. Blue adds up to ${fixed(largest, 1)} to its score, and orange takes away. The frame marks the edge that was taken.`;
  const readout = remark(hint);
  canvas.onmouseleave = () => fill(readout, hint);
  canvas.onmousemove = ({ offsetX, offsetY }) => {
    const [from, to] = [offsetY, offsetX].map((at) =>
      clamp(Math.floor((at * k) / canvas.clientWidth), 0, k - 1),
    );
    if (terms[from])
      fill(
        readout,
        token(labels[before[from]]),
        " → ",
        token(labels[candidates[slot][to]]),
        ` ${fixed(terms[from][to])}`,
      );
  };
  return el(
    "section",
    { class: "lens-heat" },
    el("h4", {}, `Transitions into slot ${slot}`),
    el("div", {}, canvas, readout),
  );
}
