// The chart of policies. Every point gets a label, placed for the size that the chart really has.

import { COLOURS, FONT } from "../common/palette.js";
import { currentLook } from "../common/theme.js";
import { PickChart } from "../report/chart.js";
import { placeLabels } from "./label_places.js";

/** @import { Box, Line, Spot } from "./label_places.js" */

const FONT_SIZE = 11.5;
const LABEL_HEIGHT = 17;
const LABEL_PADDING = 8;
const PICKED_MARK_SIZE = 16;
const LEAST_HEIGHT = 300;
/** A chart that is narrower than this has no room for a plot. A hidden one has no width at all. */
const NARROWEST = 100;
/** The plot has at least this many times the area of its labels, so that each is near its point. */
const ROOM_FOR_LABELS = 6;
/** If the labels still do not fit, the chart grows by this much at a time. */
const GROWTH = 60;

/**
 * Returns the room that a label takes. It is measured in bold, so that a pick moves no label.
 * @param {string} text
 * @param {number} widest
 */
function labelSize(text, widest) {
  const pen = /** @type {OffscreenCanvasRenderingContext2D} */ (
    new OffscreenCanvas(1, 1).getContext("2d")
  );
  pen.font = `bold ${FONT_SIZE}px ${FONT}`;
  const width = Math.min(widest, pen.measureText(text).width + LABEL_PADDING);
  return { width, height: LABEL_HEIGHT };
}

/**
 * Returns how far along an axis a value lies, from 0 to 1.
 * @param {number} value
 * @param {{ range: number[] }} axis
 */
function shareAlong(value, { range: [low, high] }) {
  return (value - low) / (high - low);
}

/**
 * Returns the lines that join the points of each family of policies.
 * @param {PolicyChartBlock} block
 * @param {Spot[]} points One for each of the block's labels.
 */
function curvesOf({ figure, labels }, points) {
  const pointOf = new Map(labels.map(({ policy }, index) => [policy, points[index]]));
  const families = /** @type {{ mode: string, customdata: string[] }[]} */ (figure.data);
  return families
    .filter(({ mode }) => mode.includes("lines"))
    .flatMap(({ customdata }) => {
      const spots = customdata.map((policy) => pointOf.get(policy));
      return spots.slice(1).map((spot, index) => /** @type {Line} */ ([spots[index], spot]));
    });
}

/**
 * Returns Plotly's annotation for a label.
 * @param {PolicyLabel} label
 * @param {Spot} point
 * @param {Box} place
 * @param {boolean} isPicked
 */
function annotation({ policy, text, x, y }, point, place, isPicked) {
  return {
    x,
    y,
    ax: place.x - point.x,
    ay: place.y - point.y,
    name: policy,
    text,
    captureevents: true,
    arrowhead: 0,
    arrowwidth: 0.8,
    arrowcolor: COLOURS.grey,
    standoff: 5,
    borderpad: 0,
    font: { size: FONT_SIZE, color: currentLook().ink, weight: isPicked ? 700 : 400 },
  };
}

/**
 * Returns a chart's layout with its labels, and a height at which they all fit.
 * @param {PolicyChartBlock} block
 * @param {number} chartWidth
 * @param {string} picked
 */
function labelledLayout(block, chartWidth, picked) {
  const { layout } = block.figure;
  const { margin, xaxis, yaxis } = layout;
  const width = chartWidth - margin.l - margin.r;
  const sizes = block.labels.map(({ text }) => labelSize(text, width));
  const area = sizes.reduce((total, size) => total + size.width * size.height, 0);
  const roomy = Math.ceil((ROOM_FOR_LABELS * area) / width);
  for (let height = Math.max(LEAST_HEIGHT - margin.t - margin.b, roomy); ; height += GROWTH) {
    const points = block.labels.map(({ x, y }, index) => ({
      x: width * shareAlong(x, xaxis),
      y: height * (1 - shareAlong(y, yaxis)),
      label: sizes[index],
    }));
    const places = placeLabels(points, curvesOf(block, points), { width, height });
    if (places) {
      const annotations = block.labels.map((label, index) =>
        annotation(label, points[index], places[index], label.policy === picked),
      );
      return { ...layout, annotations, height: height + margin.t + margin.b };
    }
  }
}

/**
 * Returns a chart's series, with a larger mark for the picked policy.
 * @param {PolicyChartBlock} block
 * @param {string} picked
 */
function withPickEnlarged({ figure }, picked) {
  const families = /** @type {{ marker: { size: number }, customdata: string[] }[]} */ (
    figure.data
  );
  return families.map((family) => {
    const { marker, customdata } = family;
    const size = customdata.map((policy) => (policy === picked ? PICKED_MARK_SIZE : marker.size));
    return { ...family, marker: { ...marker, size } };
  });
}

export class PolicyChart extends PickChart {
  /** @type {PolicyChartBlock | null} */
  unlabelled = null;
  picked = "";

  /**
   * @param {PolicyChartBlock} block
   * @param {string} picked
   */
  show(block, picked) {
    this.unlabelled = block;
    this.picked = picked;
    return this.draw();
  }

  /** Places the labels afresh, since a chart is drawn again whenever its width changes. */
  async draw() {
    const block = this.unlabelled;
    if (!block || this.node.clientWidth < NARROWEST) {
      return;
    }
    const layout = labelledLayout(block, this.node.clientWidth, this.picked);
    this.block = { ...block, figure: { data: withPickEnlarged(block, this.picked), layout } };
    this.node.style.height = `${layout.height}px`;
    await super.draw();
  }
}
