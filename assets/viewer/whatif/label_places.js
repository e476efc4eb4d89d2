// Placing a scatter chart's labels, so that they cover neither each other nor a point.
// All lengths are in pixels, with y downwards. Nothing here touches the page.

/** @typedef {{ x: number, y: number }} Spot */
/** @typedef {{ width: number, height: number }} Size */
/** @typedef {Spot & Size} Box A rectangle, by its centre. */
/** @typedef {[from: Spot, to: Spot]} Line */

const MARK_SIZE = 16;
/** Places are tried on a grid this fine. */
const GRID = 4;
/** How much further from its point a label goes to avoid each of these. */
const DETOUR = { lineThroughLabel: 60, labelOnCurve: 25, nearerToAnother: 20 };
/** The share of the way to a label's middle that counts, so that it lines up with its point. */
const CENTRING = 0.15;

/**
 * Returns where each point's label goes, or null if the plot has no room for them all.
 * @param {(Spot & { label: Size })[]} points
 * @param {Line[]} curves The lines that join points.
 * @param {Size} plot
 * @returns {Box[] | null}
 */
export function placeLabels(points, curves, plot) {
  const marks = points.map(({ x, y }) => ({ x, y, width: MARK_SIZE, height: MARK_SIZE }));
  /** @type {Box[]} */
  const labels = [];
  /** @type {Line[]} */
  const leaders = [];

  /**
   * Returns how badly a free place would show which point its label names.
   * @param {Box} place
   * @param {Spot} point
   */
  function detourFor(place, point) {
    const gap = distance(point, place);
    /** @type {Line} */
    const leader = [point, place];
    const crossings =
      labels.filter((label) => crosses(leader, label)).length +
      leaders.filter((line) => crosses(line, place)).length;
    return (
      DETOUR.lineThroughLabel * crossings +
      DETOUR.labelOnCurve * curves.filter((curve) => crosses(curve, place)).length +
      DETOUR.nearerToAnother * Number(points.some((other) => distance(other, place) < gap))
    );
  }

  for (const point of points) {
    const taken = [...marks, ...labels];
    let best = null;
    let leastCost = Infinity;
    for (const place of placesWithin(plot, point.label)) {
      const way =
        distance(point, place) + CENTRING * Math.hypot(place.x - point.x, place.y - point.y);
      if (way >= leastCost || taken.some((box) => overlap(box, place))) {
        continue;
      }
      const cost = way + detourFor(place, point);
      if (cost < leastCost) {
        best = place;
        leastCost = cost;
      }
    }
    if (!best) {
      return null;
    }
    labels.push(best);
    leaders.push([point, best]);
  }
  return labels;
}

/**
 * Yields every place on the grid where a label lies wholly inside the plot.
 * @param {Size} plot
 * @param {Size} label
 * @returns {Generator<Box>}
 */
function* placesWithin(plot, { width, height }) {
  for (let y = height / 2; y <= plot.height - height / 2; y += GRID) {
    for (let x = width / 2; x <= plot.width - width / 2; x += GRID) {
      yield { x, y, width, height };
    }
  }
}

/**
 * @param {Box} first
 * @param {Box} second
 */
function overlap(first, second) {
  return (
    Math.abs(first.x - second.x) < (first.width + second.width) / 2 &&
    Math.abs(first.y - second.y) < (first.height + second.height) / 2
  );
}

/**
 * Returns the distance from a spot to the nearest edge of a box.
 * @param {Spot} spot
 * @param {Box} box
 */
function distance(spot, box) {
  const across = Math.max(0, Math.abs(spot.x - box.x) - box.width / 2);
  const down = Math.max(0, Math.abs(spot.y - box.y) - box.height / 2);
  return Math.hypot(across, down);
}

/**
 * Returns whether a line runs through a box.
 * @param {Line} line
 * @param {Box} box
 */
function crosses([from, to], box) {
  const across = to.x - from.x;
  const down = to.y - from.y;
  const middle = { x: from.x + across / 2, y: from.y + down / 2 };
  const bounds = { ...middle, width: Math.abs(across), height: Math.abs(down) };
  // Both are measured at right angles to the line, in units of its length.
  const offset = Math.abs((box.x - from.x) * down - (box.y - from.y) * across);
  const reach = (box.width * Math.abs(down) + box.height * Math.abs(across)) / 2;
  return overlap(bounds, box) && offset < reach;
}
