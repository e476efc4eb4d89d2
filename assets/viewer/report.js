// Draws a report's blocks (figures/blocks.py): charts, tables, findings and lattices side by side.

function drawChart(node, { data, layout }) {
  const look = theme();
  const axis = (own) => ({ gridcolor: look.grid, zerolinecolor: look.grid, linecolor: look.grid, ...own });
  const themed = {
    ...layout, width: node.clientWidth, xaxis: axis(layout.xaxis), yaxis: axis(layout.yaxis),
    font: { family: FONT, size: 11.5, color: look.faint, ...layout.font },
    paper_bgcolor: look.paper, plot_bgcolor: look.paper, dragmode: false,
  };
  return Plotly.react(node, structuredClone(data), structuredClone(themed), { displayModeBar: false, typesetMath: false });
}

function chartBlock(block, actions, cleanups) {
  const plot = el(`div.lens-chart${block.where ? ".lens-clickable" : ""}`);
  const choices = el("div.lens-causes");
  const follow = ({ points: [point] }) => {
    const label = `${block.title}: ${point.data.orientation === "h" ? point.y : point.x}`;
    const groups = new Map();
    for (const [trace, step] of block.where[point.pointIndex] ?? []) groups.set(trace, [...(groups.get(trace) ?? []), step]);
    const ordered = [...groups].sort((a, b) => b[1].length - a[1].length);
    const go = ([trace, steps]) => actions.steps?.(trace, label, steps);
    fill(choices, ordered.length > 1 && ordered.slice(0, 24).map((group) => (
      el("button.lens-chip", { type: "button", onclick: () => go(group) }, `trace ${group[0] + 1} `, el("b", {}, group[1].length))
    )));
    if (ordered.length === 1) go(ordered[0]);
  };
  let wired = !block.where;
  cleanups.push(() => Plotly.purge(plot), onLookChange(plot, async () => {
    await drawChart(plot, block.figure);
    if (!wired) plot.on("plotly_click", follow);
    wired = true;
  }));
  return [plot, choices];
}

function tableBlock(block, actions) {
  const act = actions[block.action];
  const numeric = block.columns.map((_, column) => block.rows.some((row) => typeof row[column] === "number"));
  const right = numeric.map((is, column) => is || block.rows.some((row) => /^[\d.]+%$/.test(row[column])));
  const fractional = block.columns.map((_, column) => block.rows.some((row) => row[column] % 1));
  const shown = (cell, column) => (typeof cell === "number" ? fixed(cell, fractional[column] ? 2 : 0) : (cell ?? "–"));
  const rows = block.rows.map((cells, index) => {
    const go = () => act(block.leadsTo?.[index] ?? index, cells);
    const handlers = act ? { tabindex: 0, onclick: go, onkeydown: ({ key }) => key === "Enter" && go() } : {};
    const node = el("tr", handlers, cells.map((cell, column) => el(right[column] ? "td.lens-number" : "td", {}, shown(cell, column))));
    return { cells, node };
  });
  const body = el("tbody", {}, rows.map((row) => row.node));
  const sort = (column) => {
    const sign = heads[column].getAttribute("aria-sort") === "ascending" ? -1 : 1;
    heads.forEach((head) => head.removeAttribute("aria-sort"));
    heads[column].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const order = (a, b) => (numeric[column] ? (a ?? -1) - (b ?? -1) : String(a).localeCompare(String(b)));
    fill(body, rows.sort((a, b) => sign * order(a.cells[column], b.cells[column])).map((row) => row.node));
  };
  const heads = block.columns.map((name, column) => el(right[column] ? "th.lens-number" : "th", { onclick: () => sort(column) }, name));
  return rows.length > 0 && el("div.lens-scroll", {}, el("table.lens-table", {}, el("thead", {}, el("tr", {}, heads)), body));
}

function pairBlock({ pairs }, actions, cleanups) {
  const lattices = [new Lattice(), new Lattice()];
  const titles = lattices.map(() => el("p.lens-remark"));
  const [words, counter] = [el("span"), el("span.lens-counter")];
  let at = 0;
  const turn = (by) => {
    at = (at + by + pairs.length) % pairs.length;
    const { caption: said, slot, sides } = pairs[at];
    fill(words, said);
    fill(counter, `${at + 1} of ${pairs.length}`);
    sides.forEach(({ head, labels, steps: [step], notes: [note] }, side) => {
      fill(titles[side], el("b", {}, `${"AB"[side]}: ${head.about}. `), note.sentence);
      lattices[side].draw({ step, note, head, labels, scale: 0.88, focus: { slot, id: step.path[slot] } });
    });
  };
  turn(0);
  cleanups.push(...lattices.map((lattice) => lattice.release));
  const arrows = el("span.lens-group", {}, button("←", "Previous divergence", () => turn(-1)), counter, button("→", "Next divergence", () => turn(1)));
  return [el("div.lens-row", {}, words, arrows), el("div.lens-sides", {}, lattices.map((lattice, side) => el("div", {}, titles[side], lattice.node)))];
}

const BLOCKS = {
  chart: chartBlock,
  table: tableBlock,
  pair: pairBlock,
  cautions: ({ lines }) => el("div.lens-notices", { role: "note" }, lines.map((line) => el("p", {}, line))),
  text: ({ code }) => code && el("pre", {}, code),
  finding: ({ code, severity, evidence, advice }) => [
    el("h4", {}, el(`span.lens-severity.lens-${severity}`, {}, severity), code), el("p", {}, evidence), el("p.lens-remark", {}, advice.split("`").map((part, index) => (index % 2 ? el("code", {}, part) : part))),
  ],
};

class Report {
  /** `actions` may have steps(trace, label, steps), and a table's action(index, cells). */
  constructor(parent, actions) {
    Object.assign(this, { actions, cleanups: [], node: el("div.lens.lens-report") });
    parent.append(this.node);
  }

  load(blocks) {
    this.cleanups.splice(0).forEach((cleanup) => cleanup());
    fill(this.node, blocks.map((block) => {
      const wide = block.wide || block.type === "pair" || block.type === "finding";
      return el(`section.lens-card${wide ? ".lens-wide" : block.span ? ".lens-double" : ""}`, {},
        block.title && el("h4", {}, block.title), block.note && el("p.lens-remark", {}, block.note),
        BLOCKS[block.type](block, this.actions, this.cleanups));
    }));
  }
}

/** The actions by which a report drives a viewer. */
function viewerActions(viewer) {
  const bring = () => {
    Keys.viewer = viewer;
    viewer.node.scrollIntoView({ behavior: "smooth", block: "start" });
  };
  return {
    bring,
    steps(trace, label, steps) {
      viewer.narrow(label, steps);
      bring();
    },
    path(index, [name]) {
      viewer.variant.value = name;
      const differs = (step, at) => viewer.notes[at].paths[name]?.ids.some((id, slot) => id !== step.path[slot]);
      viewer.narrow(`${name} differs`, range(viewer.steps.length).filter((at) => differs(viewer.steps[at], at)));
      bring();
    },
  };
}
