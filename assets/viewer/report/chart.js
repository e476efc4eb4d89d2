// A Plotly chart, drawn once it comes into view.

import { el } from "../common/dom.js";
import { FONT } from "../common/palette.js";
import { look, onLookChange } from "../common/theme.js";

/** @type {() => Promise<unknown>} */
let plotlyLoaded = async () => null;

/** The library is large, so the app fetches it only when a chart needs it. @param {string} source */
export function fetchPlotlyFrom(source) {
  /** @type {Promise<unknown> | undefined} */
  let loading;
  /** @param {() => void} done */
  const attempt = (done) =>
    document.head.append(
      el("script", { src: source, onload: done, onerror: () => setTimeout(attempt, 2000, done) }),
    );
  plotlyLoaded = () => (loading ??= new Promise((done) => attempt(() => done(null))));
}

/** Plotly reads labels as markup. @param {string} text */
export const literal = (text) =>
  text.replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");

/** @param {HTMLElement} node @param {ChartBlock["figure"]} figure */
export async function drawChart(node, { data, layout }) {
  await plotlyLoaded();
  const { grid, faint, paper } = look();
  const axis = (/** @type {object} */ own) => ({
    gridcolor: grid,
    zerolinecolor: grid,
    linecolor: grid,
    ...own,
  });
  const themed = {
    ...layout,
    width: node.clientWidth,
    xaxis: axis(layout.xaxis),
    yaxis: axis(layout.yaxis),
    font: { family: FONT, size: 11.5, color: faint, ...layout.font },
    paper_bgcolor: paper,
    plot_bgcolor: paper,
    dragmode: false,
  };
  if (!node.clientWidth) return null;
  return Plotly.react(node, structuredClone(data), structuredClone(themed), {
    displayModeBar: false,
    typesetMath: false,
  });
}

/** A chart whose points have names, redrawn in place. @param {(name: string) => void} pick */
export function pickChart(pick) {
  const node = el("div", { class: "lens-chart lens-clickable" });
  /** @type {ChartBlock | null} */
  let shown = null;
  let wired = false;
  const draw = async () => {
    const plot = shown && (await drawChart(node, shown.figure));
    if (!plot || wired) return;
    wired = true;
    plot.on("plotly_click", (/** @type {{ points: { customdata: string }[] }} */ { points }) =>
      pick(points[0].customdata),
    );
    plot.on(
      "plotly_clickannotation",
      (/** @type {{ annotation: { name: string } }} */ { annotation }) => pick(annotation.name),
    );
  };
  onLookChange(node, draw);
  /** @param {ChartBlock} block */
  const load = (block) => (
    (shown = block),
    (node.style.height = `${block.figure.layout.height}px`),
    draw()
  );
  return { node, load };
}

/**
 * @param {ChartBlock} block @param {(index: number, label: string) => void} follow
 * @param {(() => void)[]} cleanups
 */
export function chart(block, follow, cleanups) {
  const node = el("div", {
    class: block.where ? "lens-chart lens-clickable" : "lens-chart",
    style: `height:${block.figure.layout.height}px`,
  });
  const first = /** @type {{ x: Cell[], y: Cell[], orientation?: string }} */ (
    block.figure.data[0]
  );
  const labels = (first.orientation === "h" ? first.y : first.x).map(String);
  let [seen, wired] = [false, !block.where];
  const draw = async () => {
    const plot = seen && (await drawChart(node, block.figure));
    if (!plot || wired) return;
    wired = true;
    plot.on(
      "plotly_click",
      (/** @type {{ points: { pointIndex: number }[] }} */ { points: [{ pointIndex }] }) =>
        follow(pointIndex, labels[pointIndex]),
    );
  };
  const sight = new IntersectionObserver(
    (entries) => {
      if (!seen && (seen = entries.some((entry) => entry.isIntersecting))) draw();
    },
    { rootMargin: "60px" },
  );
  sight.observe(node);
  cleanups.push(
    () => sight.disconnect(),
    onLookChange(node, draw),
    () => node.firstChild && Plotly.purge(node),
  );
  // A keyboard cannot click a bar, so each has a button, which shows while it has the focus.
  const bars = block.where?.map(
    (places, index) =>
      places.length > 0 &&
      el(
        "button",
        { type: "button", class: "lens-chip", onclick: () => follow(index, labels[index]) },
        labels[index],
      ),
  );
  return [
    node,
    bars &&
      el(
        "div",
        { class: "lens-bars", role: "group", "aria-label": `The steps of ${block.title}` },
        bars,
      ),
  ];
}
