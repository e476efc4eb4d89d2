// Laying a picture out from the top down, with its words. Nothing here touches the page.

const TEXT_SIZE = 11.5;
const TITLE_SIZE = 13;
const LINE_HEIGHT = 17;
const SWATCH_SIZE = 11;
const SWATCH_ROOM = 16;
const KEY_GAP = 16;
/** How far a text's baseline lies under its middle. */
const BASELINE_DROP = 4;
const DOT_RADIUS = 4;
/** The height of a stripe, then of the gap after it. */
const STRIPES = "1.5 2";

/** @typedef {{ colour: string, style?: "striped" | "dot" }} Paint With no style it is solid. */

export class Writer {
  height = 0;
  /** @type {Sheet["layers"]} */
  layers = [];

  /**
   * @param {number} width
   * @param {Look} look
   * @param {(label: string) => number} measure Returns a label's width at font size 1.
   */
  constructor(width, look, measure) {
    this.width = width;
    this.look = look;
    this.measure = measure;
  }

  /**
   * Adds so much height at the bottom, and returns where it begins.
   * @param {number} height
   */
  take(height) {
    const top = this.height;
    this.height += height;
    return top;
  }

  /**
   * Adds shapes over those that are there.
   * @param {string} tag
   * @param {Shape[]} shapes
   * @param {number} [top] Where their own y of 0 goes.
   */
  add(tag, shapes, top = 0) {
    this.layers.push({ tag, shapes, top });
  }

  /**
   * Fills a rectangle with a colour or with stripes of it, or puts a dot in its middle.
   * @param {{ x: number, y: number, width: number, height: number }} place
   * @param {Paint} paint
   */
  paint(place, { colour, style }) {
    const { paper } = this.look;
    const middle = place.x + place.width / 2;
    if (style === "dot") {
      const centre = { cx: middle, cy: place.y + place.height / 2 };
      this.add("circle", [{ ...centre, r: DOT_RADIUS, fill: colour, stroke: paper }]);
    } else if (style === "striped") {
      this.add("rect", [{ ...place, fill: paper, stroke: colour }]);
      // Each dash of a line as wide as the rectangle is a stripe.
      const dashes = { stroke: colour, "stroke-width": place.width, "stroke-dasharray": STRIPES };
      this.add("path", [{ d: `M${middle} ${place.y}v${place.height}`, ...dashes }]);
    } else {
      this.add("rect", [{ ...place, fill: colour }]);
    }
  }

  /** @param {string} text */
  widthOf(text) {
    return this.measure(text) * TEXT_SIZE;
  }

  /**
   * Writes a text from this left side, round this middle.
   * @param {number} x
   * @param {number} y
   * @param {string} text
   * @param {Shape} attributes
   */
  text(x, y, text, attributes = {}) {
    const font = { fill: this.look.ink, "font-size": TEXT_SIZE, "text-anchor": "start" };
    this.add("text", [{ x, y: y + BASELINE_DROP, text, ...font, ...attributes }]);
  }

  /**
   * Writes words of ours at the bottom, on as many lines as they need.
   * @param {string} words
   * @param {Shape} attributes
   */
  paragraph(words, attributes = {}) {
    /** @type {string[]} */
    const lines = [];
    for (const word of words.split(" ")) {
      const longer = `${lines.at(-1)} ${word}`;
      if (lines.length && this.widthOf(longer) <= this.width) {
        lines[lines.length - 1] = longer;
      } else {
        lines.push(word);
      }
    }
    for (const line of lines) {
      this.text(0, this.take(LINE_HEIGHT) + LINE_HEIGHT / 2, line, attributes);
    }
  }

  /** @param {string} words */
  title(words) {
    this.paragraph(words, { "font-size": TITLE_SIZE, "font-weight": 700 });
  }

  /**
   * Draws a line at the bottom that names some colours.
   * @param {({ name: string } & Paint)[]} entries
   */
  colourKey(entries) {
    const y = this.take(LINE_HEIGHT) + LINE_HEIGHT / 2;
    const swatch = { y: y - SWATCH_SIZE / 2, width: SWATCH_SIZE, height: SWATCH_SIZE };
    let x = 0;
    for (const { name, ...paint } of entries) {
      this.paint({ ...swatch, x }, paint);
      this.text(x + SWATCH_ROOM, y, name);
      x += SWATCH_ROOM + this.widthOf(name) + KEY_GAP;
    }
  }

  /**
   * Returns the finished picture.
   * @param {string} title What a screen reader says of it.
   * @returns {Sheet}
   */
  sheet(title) {
    const { width, height, look, layers } = this;
    return { title, width, height, paper: look.paper, layers };
  }
}
