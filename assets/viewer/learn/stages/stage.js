// One stage of the step's diagram: boxes and lines, with nothing of the page in them. Lengths are
// pixels of a 1280 x 720 slide, and times are seconds.

/**
 * A part that keeps its `key` from one stage to the next glides to its new place. Each word of its
 * `kind` becomes a class, `share` is the length of a token's bar, and `isSubject` marks what the
 * slide's words are about.
 * @typedef {{ x: number, y: number }} Point
 * @typedef {Point & { width: number, height: number }} Rectangle
 * @typedef {{ text?: string, share?: number, delay?: number, isSubject?: boolean }} Content
 * @typedef {{ key: string, kind: string } & Rectangle & Content} Part
 * @typedef {{ key: string, kind: string, path: string, width: number, delay?: number }} Line
 */

/**
 * The room that a stage has. A narrow one is a phone's.
 * @typedef {{ width: number, height: number, isNarrow: boolean }} Room
 */

export const LINE_WIDTH = 3;
const HEAD_LENGTH = 11;
/** The angle between an arrow's shaft and each side of its head, in radians. */
const HEAD_ANGLE = 0.6;

/**
 * Returns the SVG path of a line through some points.
 * @param {Point[]} points
 */
export function pathThrough(points) {
  return `M${points.map(({ x, y }) => `${x} ${y}`).join("L")}`;
}

/**
 * Returns the SVG path of a line through some points, with a head at the last.
 * @param {Point[]} points
 */
function arrowThrough(points) {
  const [from, tip] = points.slice(-2);
  const backwards = Math.atan2(from.y - tip.y, from.x - tip.x);
  const [left, right] = [backwards - HEAD_ANGLE, backwards + HEAD_ANGLE].map((angle) => ({
    x: tip.x + HEAD_LENGTH * Math.cos(angle),
    y: tip.y + HEAD_LENGTH * Math.sin(angle),
  }));
  return pathThrough(points) + pathThrough([left, tip, right]);
}

export class Stage {
  /** @type {Part[]} */
  parts = [];
  /** @type {Line[]} */
  lines = [];

  /**
   * @param {number} width
   * @param {number} height
   */
  constructor(width, height) {
    this.width = width;
    this.height = height;
  }

  /**
   * @param {string} key
   * @param {string} kind
   * @param {Rectangle} place
   * @param {Content} content
   */
  addPart(key, kind, place, content = {}) {
    this.parts.push({ key, kind, ...place, ...content });
  }

  /**
   * @param {string} key
   * @param {string} kind
   * @param {Point[]} points
   * @param {{ width?: number, delay?: number }} options
   */
  addArrow(key, kind, points, { width = LINE_WIDTH, delay = 0 } = {}) {
    this.lines.push({ key, kind, path: arrowThrough(points), width, delay });
  }
}
