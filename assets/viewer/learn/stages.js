// Where each part of the step's diagram stands in each stage. Nothing here touches the page.
// Coordinates are pixels of a 1280 x 720 slide. A part that keeps its key glides to its new place.

import { percent, range } from "../common/numbers.js";

/**
 * @typedef {{ key: string, kind: string, x: number, y: number, w: number, h: number, text?: string, share?: number, delay?: number }} Part
 * @typedef {{ key: string, kind: string, d: string, width: number, delay?: number }} Line
 * @typedef {Lesson["step"]} Shown
 */

export const WIDTH = 1216;
const [BOX, ROW] = [120, 44];
const FAINTEST = 0.12; // of a transition's probability
const WALK_SECONDS = 0.45; // a slot

export class Stage {
  /** @type {Part[]} */ parts = [];
  /** @type {Line[]} */ lines = [];

  /** @param {Shown} step @param {string} name */
  constructor(step, name) {
    this.step = step;
    this.slots = range(step.path.length);
    /** Whether the whole question stands over it. */
    this.opening = name === "target" || name === "taps";
    this.height = this.opening ? 340 : 440;
    if (name === "target") this.targetAlone();
    else if (name === "taps") this.tapped();
    else if (["block", "layers", "convolution"].includes(name)) this.drafter(name);
    else if (name.startsWith("ver")) this.verify(name === "verdict");
    else this.lattice(name);
  }

  /** The left edge of a slot's boxes. Slot -1 is the anchor's. @param {number} slot */
  x(slot) {
    return 12 + ((slot + 1) * (WIDTH - 24 - BOX)) / this.slots.length;
  }

  /** @param {string} key @param {string} kind @param {number[]} place @param {Partial<Part>} more */
  put(key, kind, [x, y, w, h], more = {}) {
    this.parts.push({ key, kind, x, y, w, h, ...more });
  }

  /** @param {string} key @param {string} kind @param {number} slot @param {number} y @param {Partial<Part>} more */
  cell(key, kind, slot, y, more) {
    this.put(key, kind, [this.x(slot), y, BOX, ROW], more);
  }

  /** @param {string} key @param {string} kind @param {number} x @param {number} from @param {number} to */
  arrowDown(key, kind, x, from, to) {
    this.lines.push({ key, kind, width: 3, d: `M${x} ${from}V${to}m-8 -10l8 10l8 -10` });
  }

  /** Its layers as bars, from `left` on. Gives the middle of each. @param {number[]} place @param {number} left @param {string} text */
  target([x, y, w, h], left, text, { tapped = true, passing = false, top = 8 } = {}) {
    const { layers, taps } = this.step;
    const pitch = (x + w - 12 - left) / layers;
    this.put("target", top > 8 ? "panel" : "panel slim", [x, y, w, h], { text });
    return range(layers).map((layer) => {
      const kind = `bar${tapped && taps.includes(layer) ? " tapped" : ""}${passing ? " passing" : ""}`;
      this.put(`bar ${layer}`, kind, [left + layer * pitch, y + top, pitch * 0.7, h - top - 8], {
        delay: passing ? layer * 0.05 : 0,
      });
      return left + (layer + 0.35) * pitch;
    });
  }

  targetAlone() {
    const middles = this.target([0, 0, WIDTH, 240], 20, "Target", {
      tapped: false,
      passing: true,
      top: 48,
    });
    this.arrowDown("out", "flow", middles[middles.length - 2], 244, 286);
    this.put("next", "label right", [400, 292, this.x(this.slots.length - 1) - 416, ROW], {
      text: "One pass, from left to right, gives one token",
    });
    this.cell("anchor", "token anchor", this.slots.length - 1, 292, { text: this.step.anchor });
  }

  tapped() {
    const middles = this.target([0, 0, WIDTH, 170], 20, "Target", { top: 48 });
    this.put("drafter", "panel slim drafter", [0, 260, WIDTH, 80], {
      text: `Drafter: ${this.step.predictions.length} layers`,
    });
    for (const layer of this.step.taps) {
      this.arrowDown(`tap ${layer}`, "tap", middles[layer], 166, 256);
      const side = layer > this.step.layers / 2;
      this.put(
        `tap ${layer}`,
        side ? "label right" : "label left",
        [middles[layer] + (side ? -132 : 12), 196, 120, 36],
        { text: `layer ${layer}` },
      );
    }
  }

  /** @param {number} y */
  heads(y) {
    for (const slot of [-1, ...this.slots])
      this.put(`head ${slot}`, "label", [this.x(slot), y, BOX, 32], {
        text: slot < 0 ? "anchor" : `slot ${slot}`,
      });
  }

  /** @param {string} name */
  drafter(name) {
    const { step } = this;
    const middles = this.target([0, 0, WIDTH, ROW], 132, "Target");
    for (const layer of step.taps)
      this.arrowDown(`slim tap ${layer}`, "tap", middles[layer], 38, 68);
    this.put("drafter", "panel drafter", [0, 70, WIDTH, 370], { text: "Drafter" });
    this.heads(108);
    this.cell("anchor", "token anchor", -1, 142, { text: step.anchor });
    for (const slot of this.slots)
      this.cell(`mask ${slot}`, "token mask", slot, 142, { text: "mask" });
    step.predictions.forEach((row, layer) => {
      const y = 142 + ((layer + 1) * 240) / step.predictions.length;
      this.cell(`layer ${layer}`, "label", -1, y, { text: `layer ${layer}` });
      for (const slot of this.slots) {
        const taken = step.neighbour[layer][slot];
        const shown = {
          block: { delay: layer * 0.5 },
          layers: { text: row[slot].token, share: row[slot].p },
          convolution: { text: percent(taken) },
        }[name];
        const key =
          layer === step.predictions.length - 1 ? `candidate ${slot} 0` : `hidden ${layer} ${slot}`;
        this.cell(key, name === "block" ? "token passing" : "token", slot, y, shown ?? {});
        this.arrowDown(`down ${layer} ${slot}`, "flow", this.x(slot) + BOX / 2, y - 32, y - 4);
        const [from, to] = [this.x(slot - 1) + BOX + 2, this.x(slot) - 3];
        if (name === "convolution")
          this.lines.push({
            key: `mix ${layer} ${slot}`,
            kind: "mix",
            width: 36 * taken,
            d: `M${from} ${y + ROW / 2}H${to}m-11 -10l11 10l-11 10`,
          });
      }
    });
  }

  /** @param {string} name */
  lattice(name) {
    const { step } = this;
    const y = (/** @type {number} */ rank) => 104 + rank * 73;
    this.target([0, 0, 760, ROW], 132, "Target");
    this.lines.push({ key: "features", kind: "tap", width: 3, d: "M764 22H826m-10 -8l10 8l-10 8" });
    this.put("drafter", "panel slim drafter", [830, 0, WIDTH - 830, ROW], { text: "Drafter" });
    this.heads(66);
    const turn = step.path.findIndex((rank) => rank > 0); // where the walk first leaves the top row
    const told = (/** @type {number} */ slot, /** @type {number} */ rank) =>
      slot === turn - 1 && rank === step.path[slot];
    this.cell("anchor", "token anchor", -1, y(0), { text: step.anchor });
    for (const slot of this.slots) {
      const [walking, delay] = [name === "walk", (slot + 1) * WALK_SECONDS];
      step.candidates[slot].forEach(({ token, p }, rank) => {
        const picked = walking && rank === step.path[slot];
        const kind =
          picked || (name === "transition" && told(slot, rank))
            ? "picked"
            : name === "transition" && slot !== turn
              ? "passed"
              : "";
        this.cell(`candidate ${slot} ${rank}`, `token ${kind}`, slot, y(rank), {
          text: token,
          share: p,
          delay: picked ? delay : 0,
        });
      });
      const curve = (/** @type {number} */ from, /** @type {number} */ to) => {
        const [x0, x1, y0, y1] = [
          this.x(slot - 1) + BOX,
          this.x(slot),
          y(from) + ROW / 2,
          y(to) + ROW / 2,
        ];
        return `M${x0} ${y0}C${(x0 + x1) / 2} ${y0} ${(x0 + x1) / 2} ${y1} ${x1} ${y1}`;
      };
      if (name === "candidates") continue;
      step.transitions[slot].forEach((row, from) =>
        row.forEach((p, to) => {
          if (name === "transition" ? told(slot - 1, from) : p >= FAINTEST)
            this.lines.push({
              key: `edge ${slot} ${from} ${to}`,
              kind: walking ? "edge passed" : "edge",
              width: Math.max(0.7, 7 * p),
              d: curve(from, to),
            });
        }),
      );
      if (walking)
        this.lines.push({
          key: `walk ${slot}`,
          kind: "walk",
          width: 7,
          d: curve(step.path[slot - 1] ?? 0, step.path[slot]),
          delay: delay - 0.3,
        });
    }
  }

  /** @param {boolean} judged */
  verify(judged) {
    const { step } = this;
    this.heads(8);
    this.cell("anchor", "token anchor", -1, 42, { text: step.anchor });
    this.target([0, 130, WIDTH, 130], 132, "Target", { tapped: false, passing: !judged });
    this.cell("own", "label", -1, 304, { text: "its own" });
    for (const slot of this.slots) {
      const [middle, delay] = [this.x(slot) + BOX / 2, judged ? slot * 0.25 : 0];
      const fate =
        !judged || slot > step.accepted ? "picked" : slot < step.accepted ? "accepted" : "rejected";
      this.cell(`candidate ${slot} ${step.path[slot]}`, `token ${fate}`, slot, 42, {
        text: step.candidates[slot][step.path[slot]].token,
        delay,
      });
      this.arrowDown(`read ${slot}`, "flow", middle, 90, 126);
      this.arrowDown(`write ${slot}`, "flow", middle, 264, 300);
      this.cell(`own ${slot}`, fate === "rejected" ? "token wanted" : "token", slot, 304, {
        text: step.wanted[slot],
        delay,
      });
      if (fate !== "picked")
        this.put(`mark ${slot}`, `mark ${fate}`, [this.x(slot), 356, BOX, 60], {
          text: fate === "accepted" ? "✓" : "✕",
          delay,
        });
    }
    if (!judged) return;
    const x = this.x(step.accepted) - 17;
    this.lines.push({
      key: "point",
      kind: "point",
      width: 3,
      d: `M${x} 8V126M${x} 264V440`,
      delay: step.accepted * 0.25,
    });
    this.put("point", "label right strong", [x - 252, 406, 240, 34], {
      text: "accept point",
      delay: step.accepted * 0.25,
    });
  }
}
