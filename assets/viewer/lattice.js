// One step as a Plotly figure. Coordinates are pixels, and the number of traces is fixed.
//
// A scene is {step, note, head, labels} and what to show of it:
//   reveal {phase, upto}   focus {slot, id}   other: a what-if path   allEdges   rows   scale

const PHASES = ["block", "candidates", "scores", "walk", "verify", "done"];
const STRONG_EDGES = 9; // for each slot
const [CLEAR, CORNER] = ["rgba(0,0,0,0)", 5];
const ruler = document.createElement("canvas").getContext("2d");
const widths = new Map();

/** The label and font size that fit: shrink a little first, and cut only then. */
function fitted(label, room, size) {
  if (!widths.has(label)) {
    ruler.font = `600 100px ${FONT}`;
    widths.set(label, ruler.measureText(label).width / 100);
  }
  const width = widths.get(label);
  const small = Math.max(size * 0.75, Math.min(size, room / width));
  if (width * small <= room + 1) return [label, small];
  const letters = [...label];
  const kept = Math.max(1, Math.floor((letters.length * room) / (width * small)) - 1);
  return [`${letters.slice(0, kept).join("")}…`, small];
}

class Sketch {
  constructor(scene, available) {
    Object.assign(this, { scale: 1, rows: 16, reveal: { phase: "done" } }, scene);
    const { step, scale } = this;
    this.look = theme();
    this.slots = step.path.length;
    this.phase = PHASES.indexOf(this.reveal.phase);
    this.upto = this.reveal.upto ?? Infinity;
    this.options = step.candidates ?? step.path.map((id) => [id]);
    this.shown = Math.min(this.rows, this.options[0]?.length ?? 0);
    this.ends = this.past("done") && step.accepted === this.slots && this.note.wanted != null;
    const columns = Math.max(this.slots + this.ends, this.head.slots, 5) + 1;
    this.width = Math.max(available, columns * 84 * scale);
    this.pitch = this.width / (columns - 0.2);
    this.box = Math.min(this.pitch * 0.74, 150 * scale);
    this.boxHeight = 19 * scale;
    this.rowHeight = 23 * scale;
    this.top = (step.confidence ? 52 : 38) * scale;
    const strays = this.shown < this.options[0]?.length || (!this.head.candidate_walk && (step.scores || this.head.sampled));
    this.textRow = this.slots ? this.shown + (strays ? 1 : 0) + 0.5 : 0;
    this.height = this.y(this.textRow) + 40 * scale;
    this.nodes = [];
    this.texts = [];
    this.badges = [];
    this.lines = {};
  }

  past(phase) { return this.phase >= PHASES.indexOf(phase); }
  /** Has the animation got as far as this slot in this phase? */
  reached(phase, slot) { return this.reveal.phase === phase ? slot < this.upto : this.past(phase); }
  x(slot) { return (slot + 1) * this.pitch + this.box / 2 + 3; }
  y(row) { return this.top + row * this.rowHeight; }

  /** A token outside the rows on show gets the spare row under them. */
  rowOf(slot, id) {
    const rank = this.options[slot].indexOf(id);
    return rank >= 0 && rank < this.shown ? rank : this.shown;
  }

  text(x, y, text, size, color, bold = false) {
    this.texts.push({ x, y, text, size, color, weight: bold ? 700 : 400 });
  }

  node(slot, row, label, style, target = null) {
    const [x, y] = [this.x(slot), this.y(row)];
    const [text, size] = fitted(label, this.box - 10, 12.5 * this.scale);
    this.nodes.push({ x, y, label, target, line: CLEAR, width: 0, ...style });
    this.text(x, y, text, size, style.ink ?? this.look.ink, style.bold);
    if (style.badge) this.badges.push({ x: x + this.box / 2 - 1, y: y - 7 * this.scale, ...style.badge });
  }

  edge(kind, slot, from, to, points = 8) {
    const line = (this.lines[kind] ??= { x: [], y: [] });
    const [x0, x1] = [this.x(slot - 1) + this.box / 2, this.x(slot) - this.box / 2];
    const [y0, y1] = [this.y(from), this.y(to)];
    for (let i = 0; i <= points; i++) {
      const t = i / points;
      line.x.push(x0 + (x1 - x0) * (1.5 * t - 1.5 * t * t + t * t * t));
      line.y.push(y0 + (y1 - y0) * t * t * (3 - 2 * t));
    }
    line.x.push(null);
    line.y.push(null);
  }

  trail(kindAt, ids, start = 0, from = 0) {
    ids.forEach((id, index) => {
      const [slot, kind] = [start + index, kindAt(start + index)];
      const row = this.rowOf(slot, id);
      if (kind) this.edge(kind, slot, from, row, 14);
      from = row;
    });
  }
}

const WANTED = { fill: tint(COLOURS.wanted, 0.3), line: COLOURS.wanted, width: 2, bold: true };
const STAR = { symbol: "star", color: COLOURS.wanted };

function nodeStyle(sketch, slot, id, weight) {
  const { step, note, look, focus } = sketch;
  const picked = id === step.path[slot] && sketch.reached("walk", slot);
  const judged = sketch.reached("verify", slot) && slot < step.verified;
  let style = { fill: tint(COLOURS.grey, 0.09 + 0.36 * Math.sqrt(weight)) };
  if (picked && judged && slot < step.accepted) {
    const badge = note.rescues.includes(slot) && { symbol: "diamond", color: COLOURS.sky };
    style = { fill: COLOURS.accepted, ink: "#ffffff", bold: true, badge };
  } else if (picked && judged && slot === step.accepted) {
    const badge = { symbol: "x", color: COLOURS.rejected };
    style = { fill: tint(COLOURS.rejected, 0.16), line: COLOURS.rejected, width: 2, bold: true, badge };
  } else if (picked) {
    style = { ...style, line: judged ? COLOURS.grey : look.ink, width: 1.5, bold: true };
  } else if (judged && slot === step.accepted && id === note.wanted) {
    style = { ...WANTED, badge: STAR };
  }
  if (focus?.slot === slot && focus.id === id) return { ...style, line: look.ink, width: 2.5 };
  if (!picked && sketch.other?.ids[slot] === id) return { ...style, line: COLOURS.other, width: 2 };
  return style;
}

function drawNodes(sketch) {
  const { step, labels, look, scale } = sketch;
  sketch.text(sketch.x(-1), 13 * scale, "anchor", 11.5 * scale, look.faint);
  sketch.node(-1, 0, labels[step.anchor], { fill: look.ink, ink: look.paper, bold: true });
  sketch.options.forEach((ids, slot) => {
    sketch.text(sketch.x(slot), 13 * scale, `slot ${slot}`, 11.5 * scale, look.faint);
    if (!sketch.past("candidates")) {
      sketch.node(slot, 0, "mask", { fill: tint(COLOURS.grey, 0.15), ink: look.faint });
      return;
    }
    if (step.confidence) {
      const said = `confidence ${fixed(100 * step.confidence[slot], 0)}%`;
      sketch.text(sketch.x(slot), 28 * scale, said, 10 * scale, look.faint);
    }
    const weights = step.unary ? softmax(step.unary[slot]) : [];
    ids.slice(0, sketch.shown).forEach((id, row) => {
      sketch.node(slot, row, labels[id], nodeStyle(sketch, slot, id, weights[row] ?? 0), { slot, id });
    });
    const id = step.path[slot];
    if (sketch.rowOf(slot, id) === sketch.shown && sketch.reached("walk", slot)) {
      sketch.node(slot, sketch.shown, labels[id], nodeStyle(sketch, slot, id, 0), { slot, id });
    }
  });
  if (!sketch.past("candidates")) return;
  const right = sketch.x(-1) + sketch.box / 2 - 8 * scale;
  for (let row = 1; row < sketch.shown; row++) sketch.text(right, sketch.y(row), `${row + 1}`, 10 * scale, look.faint);
  if (sketch.nodes.some((node) => node.y === sketch.y(sketch.shown)) && sketch.slots) {
    sketch.text(right - 10 * scale, sketch.y(sketch.shown), "lower", 10 * scale, look.faint);
  }
}

/** The bottom row: what the text finally had in each slot, and the accept point. */
function drawVerdict(sketch) {
  const { step, note, labels, look, scale, textRow, slots } = sketch;
  if (!sketch.past("done")) return;
  if (sketch.ends) {
    const style = { fill: tint(COLOURS.bonus, 0.25), line: COLOURS.bonus, width: 2, bold: true };
    sketch.text(sketch.x(slots), 13 * scale, slots ? "bonus" : "next token", 11.5 * scale, look.faint);
    sketch.node(slots, 0, labels[note.wanted], style, { slot: slots, id: note.wanted });
  }
  if (!slots) return;
  sketch.text(sketch.x(-1), sketch.y(textRow), "final text", 11.5 * scale, look.faint);
  note.ahead.forEach((id, slot) => {
    let style = { fill: CLEAR, ink: look.faint, line: look.grid, width: 1 };
    if (slot < step.accepted) style = { fill: tint(COLOURS.accepted, 0.2) };
    if (slot === step.accepted) style = { ...WANTED, badge: STAR };
    sketch.node(slot, textRow, labels[id], style, { slot, id });
  });
  const x = Math.min(sketch.x(step.accepted) - sketch.pitch / 2, sketch.width - 2);
  sketch.lines.point = { x: [x, x], y: [4, sketch.y(textRow) + 16 * scale] };
  const middle = Math.min(x, sketch.width - 46 * scale);
  sketch.text(middle, sketch.y(textRow) + 27 * scale, "accept point", 11.5 * scale, look.ink, true);
}

const grade = (strength) => (strength > 0.45 ? 2 : strength > 0.12 ? 1 : 0);

/** An edge's strength is its share of its predecessor's row; the likeliest few are drawn. */
function drawEdges(sketch) {
  const { step, shown, focus } = sketch;
  if (!step.scores || !sketch.past("scores")) return;
  const chosen = focus ? sketch.options[focus.slot]?.indexOf(focus.id) : -1;
  let mass = [1];
  step.scores.forEach((grid, slot) => {
    const edges = [];
    const arriving = grid[0].map(() => 0);
    grid.forEach((row, from) => softmax(row).forEach((strength, to) => {
      arriving[to] += mass[from] * strength;
      if (from < shown && to < shown) edges.push({ from, to, strength, weight: mass[from] * strength });
    }));
    mass = arriving;
    edges.sort((a, b) => b.weight - a.weight).forEach(({ from, to, strength }, index) => {
      const touches = (slot === focus?.slot && to === chosen) || (slot - 1 === focus?.slot && from === chosen);
      if (touches) sketch.edge(`focus${grade(strength)}`, slot, from, to);
      else if (sketch.allEdges || index < STRONG_EDGES) sketch.edge(`edge${grade(strength)}`, slot, from, to);
    });
  });
}

/** Where a greedy walk would go on from a candidate, as token ids. */
function onwardFrom(step, note, slot, id) {
  let column = step.candidates?.[slot]?.indexOf(id) ?? -1;
  if (column < 0 || !note.next) return [];
  return note.next.slice(slot + 1).map((pointers, index) => {
    column = pointers[column];
    return step.candidates[slot + 1 + index][column];
  });
}

function drawPaths(sketch) {
  const { step, note, focus, other } = sketch;
  sketch.trail((slot) => {
    if (!sketch.reached("walk", slot)) return null;
    if (!sketch.reached("verify", slot)) return "walked";
    return slot < step.accepted ? "accepted" : slot === step.accepted ? "rejected" : "lost";
  }, step.path);
  if (sketch.ends) {
    const last = sketch.slots - 1;
    sketch.edge("bonus", sketch.slots, last < 0 ? 0 : sketch.rowOf(last, step.path[last]), 0, 14);
  }
  if (other && sketch.past("done")) sketch.trail(() => "other", other.ids);
  if (focus && focus.slot < sketch.slots && focus.id !== step.path[focus.slot] && sketch.past("scores")) {
    const onward = onwardFrom(step, note, focus.slot, focus.id);
    sketch.trail(() => "onward", onward, focus.slot + 1, sketch.rowOf(focus.slot, focus.id));
    onward.forEach((id, index) => {
      const node = sketch.nodes.find(({ target }) => target?.slot === focus.slot + 1 + index && target.id === id);
      if (node && !node.bold) Object.assign(node, { line: COLOURS.sky, width: 2 });
    });
  }
  for (let tap = 1; tap < (sketch.taps ?? 0); tap++) {
    const line = (sketch.lines.other ??= { x: [], y: [] });
    for (let slot = tap - 1; slot < sketch.slots; slot++) {
      const [from, to, y] = [sketch.x(slot - tap) + 12, sketch.x(slot) - 12, sketch.y(0.5)];
      line.x.push(...range(17).map((i) => from + ((to - from) * (1 - Math.cos((Math.PI * i) / 16))) / 2), null);
      line.y.push(...range(17).map((i) => y + 34 * tap * sketch.scale * Math.sin((Math.PI * i) / 16)), null);
      sketch.badges.push({ x: to, y: y + 5, symbol: "triangle-up", color: COLOURS.other });
    }
  }
}

function lineStyles(look) {
  return {
    edge0: [tint(COLOURS.grey, 0.25), 0.8], edge1: [tint(COLOURS.grey, 0.45), 1.2], edge2: [tint(COLOURS.grey, 0.6), 1.8],
    focus0: [tint(COLOURS.sky, 0.4), 0.8], focus1: [tint(COLOURS.sky, 0.8), 1.6], focus2: [COLOURS.sky, 2.4],
    onward: [COLOURS.sky, 3, "3px,2px"], other: [COLOURS.other, 3.5], point: [look.faint, 1.2, "4px,4px"],
    lost: [look.faint, 2.5, "2px,3px"], rejected: [COLOURS.rejected, 3.5, "6px,3px"],
    walked: [look.ink, 3], accepted: [COLOURS.accepted, 4.5], bonus: [COLOURS.bonus, 3],
  };
}

const each = (items, key) => items.map((item) => item[key]);
const QUIET = { type: "scatter", hoverinfo: "skip" };

function sketchOf(scene, available) {
  const sketch = new Sketch(scene, available);
  drawNodes(sketch);
  drawVerdict(sketch);
  drawEdges(sketch);
  drawPaths(sketch);
  return sketch;
}

/** The edges, paths and badges, on clear paper. */
function edgeFigure({ lines, badges, look, scale, width, height }) {
  const data = [
    ...Object.entries(lineStyles(look)).filter(([name]) => lines[name]).map(([name, [color, thickness, dash]]) => (
      { ...QUIET, mode: "lines", name, ...lines[name], line: { color, width: thickness * scale, dash, simplify: false } }
    )),
    {
      ...QUIET, mode: "markers", name: "badges", x: each(badges, "x"), y: each(badges, "y"),
      marker: { symbol: each(badges, "symbol"), color: each(badges, "color"), size: 12 * scale, line: { color: look.paper, width: 1 } },
    },
  ];
  const hidden = { visible: false, fixedrange: true, type: "linear" };
  const layout = {
    width, height, margin: { l: 0, r: 0, t: 0, b: 0 },
    xaxis: { ...hidden, range: [0, width] }, yaxis: { ...hidden, range: [height, 0] },
    font: { family: FONT }, paper_bgcolor: CLEAR, plot_bgcolor: CLEAR, showlegend: false, hovermode: false, dragmode: false,
  };
  return { data, layout };
}

/** The whole picture, tokens included. */
function latticeFigure(scene, available) {
  const sketch = sketchOf(scene, available);
  const { nodes, texts, box, boxHeight, look } = sketch;
  const boxes = {
    type: "bar", orientation: "h", name: "nodes", hoverinfo: "none", width: boxHeight,
    base: nodes.map((node) => node.x - box / 2), x: nodes.map(() => box), y: each(nodes, "y"),
    marker: { color: each(nodes, "fill"), cornerradius: CORNER, line: { color: each(nodes, "line"), width: each(nodes, "width") } },
  };
  const labels = {
    ...QUIET, mode: "text", name: "labels", x: each(texts, "x"), y: each(texts, "y"), text: each(texts, "text").map(literal),
    textfont: { size: each(texts, "size"), color: each(texts, "color"), weight: each(texts, "weight") },
  };
  const { data, layout } = edgeFigure(sketch);
  return { data: [boxes, labels, ...data], layout: { ...layout, paper_bgcolor: look.paper, barmode: "overlay" } };
}
