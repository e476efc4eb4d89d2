// The panel beside the lattice: why the step ended, and the numbers of one slot.

const token = (label) => el("span.lens-token", {}, label);

function valuesOf(step, slot, id) {
  if (id === step.path[slot] && step.picks) return step.picks[slot];
  const column = step.candidates?.[slot]?.indexOf(id) ?? -1;
  const at = (grid) => grid?.[slot]?.[column];
  if (column >= 0) return { unary: at(step.unary), score: at(step.walk_scores), q: at(step.q), p: at(step.p) };
  const top = step.target_top?.[slot];
  const final = slot === step.accepted && id === step.emitted[slot] ? step.final?.p : undefined;
  return { p: top?.p[top.ids.indexOf(id)] ?? final };
}

function scoreTable({ step, note, labels }, slot, focus, judged) {
  const roles = new Map([[step.path[slot], "drafted"]]);
  const add = (id, role) => id != null && !roles.has(id) && roles.set(id, role);
  if (judged && slot === step.accepted) add(note.wanted, "wanted");
  add(step.candidates?.[slot][0], "top 1");
  add(focus?.id, "selected");
  const rows = [...roles].map(([id, role]) => {
    const { unary, score, q, p } = valuesOf(step, slot, id);
    const transition = unary == null || score == null ? null : score - unary;
    const cells = [fixed(unary), fixed(transition), fixed(score), chance(q), judged ? chance(p) : "?"];
    return el("tr", {}, el("td", {}, token(labels[id]), el("small", {}, role)), cells.map((cell) => el("td", {}, cell)));
  });
  const heads = [`Slot ${slot}`, "unary", "+ trans.", "= score", "q", "p"];
  return el("table.lens-numbers", {}, el("tr", {}, heads.map((head) => el("th", {}, head))), rows);
}

function slotRemarks({ step, note, labels }, slot, focus, judged) {
  const remarks = [];
  const fate = slot < step.accepted ? "accepted" : slot === step.accepted ? "rejected" : "never reached";
  if (judged && note.chances[slot] != null) remarks.push(`Acceptance probability, min(1, p / q): ${chance(note.chances[slot])}.`);
  if (judged && step.confidence) remarks.push(`Confidence ${fixed(step.confidence[slot])}; it was ${fate}.`);
  if (judged && slot > step.accepted && step.p) remarks.push("Past the rejection, p rests on a wrong token.");
  const onward = focus && focus.id !== step.path[slot] ? onwardFrom(step, note, slot, focus.id) : [];
  if (onward.length) remarks.push("From here a greedy walk goes on:", ...onward.map((id) => token(labels[id])));
  return remarks.length > 0 && el("p.lens-remark", {}, remarks.flatMap((remark) => [remark, " "]));
}

function targetTop({ step, labels }, slot) {
  const top = step.target_top?.[slot];
  if (!top) return null;
  const rows = top.ids.map((id, index) => {
    const share = Math.exp(top.logprobs[index]);
    const bar = el("i", { style: `width:${clamp(100 * share || 0, 0, 100)}%` });
    return el("li", {}, token(labels[id]), el("span.lens-meter", {}, bar), el("span", {}, `${fixed(100 * share, 1)}%`));
  });
  return el("section.lens-top", {}, el("h4", {}, "The target's top tokens"), el("ol", {}, rows));
}

/** The transition term alone, rows by predecessor. Blue raises a score and orange lowers it. */
function heatMap({ step, labels }, slot) {
  const grid = step.scores?.[slot];
  if (!grid || !step.unary) return null;
  const [k, size] = [grid[0].length, 256];
  const cell = size / k;
  const terms = grid.map((row) => row.map((score, column) => score - step.unary[slot][column]));
  const largest = terms.flat().reduce((most, term) => (Number.isFinite(term) ? Math.max(most, Math.abs(term)) : most), 0.01);
  const canvas = el("canvas", { width: size, height: Math.ceil(cell * grid.length), role: "img", "aria-label": "Transition heat map" });
  const pen = canvas.getContext("2d");
  terms.forEach((row, from) => row.forEach((term, to) => {
    const colour = term > 0 ? COLOURS.accepted : COLOURS.rejected;
    pen.fillStyle = Number.isFinite(term) ? tint(colour, 0.06 + (0.94 * Math.abs(term)) / largest) : COLOURS.grey;
    pen.fillRect(to * cell, from * cell, cell * 0.92, cell * 0.92);
  }));
  const before = slot ? step.candidates[slot - 1] : [step.anchor];
  const taken = [slot ? before.indexOf(step.path[slot - 1]) : 0, step.candidates[slot].indexOf(step.path[slot])];
  Object.assign(pen, { strokeStyle: theme().ink, lineWidth: 3 });
  if (Math.min(...taken) >= 0) pen.strokeRect(taken[1] * cell + 1, taken[0] * cell + 1, cell - 3, cell - 3);
  const hint = `Rows: ${slot ? `slot ${slot - 1}` : "the anchor"}. Blue adds up to ${fixed(largest, 1)}; orange takes away.`;
  const readout = el("p.lens-remark", {}, hint);
  canvas.onmouseleave = () => fill(readout, hint);
  canvas.onmousemove = ({ offsetX, offsetY }) => {
    const [from, to] = [offsetY, offsetX].map((at) => clamp(Math.floor((at * k) / canvas.clientWidth), 0, k - 1));
    if (terms[from]) fill(readout, token(labels[before[from]]), " → ", token(labels[step.candidates[slot][to]]), ` ${fixed(terms[from][to])}`);
  };
  return el("section.lens-heat", {}, el("h4", {}, "Transitions"), canvas, readout);
}

function detailPanel(scene) {
  const { step, note, focus, reveal, other } = scene;
  const judged = !reveal;
  const slot = focus?.slot ?? (judged ? step.accepted : clamp((reveal.upto ?? 1) - 1, 0, step.path.length));
  const drafted = slot < step.path.length;
  const numbers = drafted && (focus || judged || reveal.upto);
  const cause = el("span.lens-cause", { style: `--colour:${CAUSE_COLOURS[note.cause]}` }, note.cause);
  return [
    el("p.lens-sentence", { "aria-live": "polite" }, judged ? [cause, note.sentence] : reveal.caption),
    judged && other && el("p.lens-other", {}, `With ${other.name}, ${other.accepted} of the drafts match the text, against ${step.accepted} accepted here (hindsight).`),
    numbers && scoreTable(scene, slot, focus, judged),
    numbers && slotRemarks(scene, slot, focus, judged),
    el("div.lens-pair", {}, judged && targetTop(scene, slot), numbers && heatMap(scene, slot)),
  ];
}
