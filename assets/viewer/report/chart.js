// Plotly charts, in the page's theme.

import { el } from "../common/dom.js";
import { FONT } from "../common/palette.js";
import { pictureMenu } from "../common/saving.js";
import { explainingItsTerm } from "../common/terms.js";
import { currentLook, onLookChange } from "../common/theme.js";
import paperTemplate from "./paper_template.json" with { type: "json" };

const FONT_SIZE = 11.5;
const AXIS_TITLE_SIZE = 12;
const RETRY_MS = 2000;
/** A chart is drawn when it comes this near to the window. */
const DRAWING_MARGIN = "60px";

/** Where to fetch Plotly. It stays empty in a page that has Plotly within it. */
let plotlySource = "";
/** @type {Promise<unknown> | undefined} */
let plotlyLoading;

/**
 * Says where Plotly is. The library is large, so the app fetches it only when a chart needs it.
 * @param {string} source
 */
export function fetchPlotlyFrom(source) {
  plotlySource = source;
}

/**
 * Fetches Plotly, again and again until it comes.
 * @param {(value: unknown) => void} onload
 */
function fetchPlotly(onload) {
  const onerror = () => setTimeout(fetchPlotly, RETRY_MS, onload);
  document.head.append(el("script", { src: plotlySource, onload, onerror }));
}

/** Returns a promise that Plotly is here, and fetches it the first time. */
function plotlyIsHere() {
  if (plotlySource) {
    plotlyLoading ??= new Promise(fetchPlotly);
  }
  return plotlyLoading;
}

/**
 * Draws a figure, and returns Plotly's plot, or null if the node is hidden.
 * @param {HTMLElement} node
 * @param {ChartBlock["figure"]} figure
 */
async function drawFigure(node, { data, layout }) {
  await plotlyIsHere();
  if (!node.clientWidth) {
    return null;
  }
  const { grid, faint, paper } = currentLook();
  const axis = {
    gridcolor: grid,
    zerolinecolor: grid,
    linecolor: grid,
    fixedrange: true,
    title: { font: { size: AXIS_TITLE_SIZE } },
  };
  const themedLayout = {
    ...layout,
    width: node.clientWidth,
    template: { layout: { xaxis: axis, yaxis: axis } },
    font: { family: FONT, size: FONT_SIZE, color: faint, ...layout.font },
    paper_bgcolor: paper,
    plot_bgcolor: paper,
    dragmode: false,
  };
  const config = { displayModeBar: false, typesetMath: false };
  const plot = await Plotly.react(
    node,
    structuredClone(data),
    structuredClone(themedLayout),
    config,
  );
  // Paper is narrower than the window. With a view box, the print styles can scale a chart to it.
  for (const layer of node.querySelectorAll(".main-svg")) {
    layer.setAttribute("viewBox", `0 0 ${themedLayout.width} ${layout.height}`);
  }
  return plot;
}

/**
 * Makes the menu that saves a chart. The file's figure is put together as in report/paper.py.
 * @param {ChartBlock} block
 */
export function chartMenu({ name, title = "", figure, paper }) {
  async function picture() {
    await plotlyIsHere();
    const layout = { ...figure.layout, ...paper, template: paperTemplate };
    const svgText = await Plotly.toImage(
      structuredClone({ data: figure.data, layout, config: { typesetMath: false } }),
      { format: "svg", imageDataOnly: true, width: paper.width, height: paper.height },
    );
    return { name, svgText };
  }
  return pictureMenu(title, picture);
}

/** A chart whose points have names and can be picked. A subclass sets `block`, and draws. */
export class PickChart {
  node = el("div", { class: "lens-chart lens-clickable" });
  /** @type {ChartBlock | null} */
  block = null;
  isListening = false;

  /** @param {(name: string) => void} onPick */
  constructor(onPick) {
    this.onPick = onPick;
    onLookChange(this.node, () => this.draw());
  }

  async draw() {
    if (!this.block) {
      return;
    }
    const plot = await drawFigure(this.node, this.block.figure);
    if (plot && !this.isListening) {
      this.isListening = true;
      plot.on("plotly_click", ({ points }) => this.onPick(points[0].customdata));
      plot.on("plotly_clickannotation", ({ annotation }) => this.onPick(annotation.name));
    }
  }
}

/** A report's chart, drawn once it comes into view or is printed. Its bars may lead to steps. */
export class ReportChart {
  hasBeenSeen = false;
  isListening = false;

  /**
   * @param {ChartBlock} block
   * @param {(index: number, label: string) => void} onPick Gets the bar that was clicked.
   */
  constructor(block, onPick) {
    this.block = block;
    this.onPick = onPick;
    this.labels = barLabels(block);
    this.node = el("div", {
      class: block.where ? "lens-chart lens-clickable" : "lens-chart",
      style: `height:${block.figure.layout.height}px`,
    });
    this.sightObserver = new IntersectionObserver((entries) => this.drawOnFirstSight(entries), {
      rootMargin: DRAWING_MARGIN,
    });
    this.sightObserver.observe(this.node);
    this.stopFollowingLook = onLookChange(this.node, () => this.draw());
    addEventListener("beforeprint", this.drawNow);
    plotlyIsHere(); // printing cannot wait for it
  }

  drawNow = () => {
    if (!this.hasBeenSeen) {
      this.hasBeenSeen = true;
      this.draw();
    }
  };

  /** @param {IntersectionObserverEntry[]} entries */
  drawOnFirstSight(entries) {
    if (entries.some((entry) => entry.isIntersecting)) {
      this.drawNow();
    }
  }

  async draw() {
    if (!this.hasBeenSeen) {
      return;
    }
    const plot = await drawFigure(this.node, this.block.figure);
    if (this.block.explains) {
      this.node.querySelectorAll(".ytick text").forEach(explainingItsTerm);
    }
    if (plot && this.block.where && !this.isListening) {
      this.isListening = true;
      plot.on("plotly_click", ({ points }) => this.pick(points[0].pointIndex));
    }
  }

  /** @param {number} index */
  pick(index) {
    this.onPick(index, this.labels[index]);
  }

  /**
   * Makes a button for each bar that leads somewhere, since a keyboard cannot click a bar. A button
   * shows only while it has the focus.
   */
  barButtons() {
    const { where, title } = this.block;
    if (!where) {
      return null;
    }
    const group = el("div", {
      class: "lens-bars",
      role: "group",
      "aria-label": `The steps of ${title}`,
    });
    where.forEach((places, index) => {
      if (places.length) {
        const onclick = () => this.pick(index);
        const label = this.labels[index];
        const chip = el("button", { type: "button", class: "lens-chip", onclick }, label);
        group.append(this.block.explains ? explainingItsTerm(chip) : chip);
      }
    });
    return group;
  }

  /** Frees what the chart holds, before it leaves the page. */
  release() {
    this.sightObserver.disconnect();
    this.stopFollowingLook();
    removeEventListener("beforeprint", this.drawNow);
    if (this.node.firstChild) {
      Plotly.purge(this.node);
    }
  }
}

/**
 * Returns the label of each bar in a chart.
 * @param {ChartBlock} block
 */
function barLabels(block) {
  const bars = /** @type {{ x: Cell[], y: Cell[], orientation?: string }} */ (block.figure.data[0]);
  const labels = bars.orientation === "h" ? bars.y : bars.x;
  return labels.map(String);
}
