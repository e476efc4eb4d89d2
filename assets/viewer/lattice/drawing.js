// A step as SVG shapes. The page and the saved pictures are both made of these.

import { fixed, softmax } from "../common/numbers.js";
import { COLOURS, tint } from "../common/palette.js";
import { acceptPoint, lines } from "./edges.js";
import { fitted, Layout } from "./layout.js";

/** @typedef {{ fill: string, ink?: string, line?: string, width?: number, bold?: boolean, badge?: keyof BADGES | false }} Style */

const BADGES = {
  wanted: ["M0-7 2-2.6 6.7-2.2 3.1 1 4.1 5.7 0 3.3-4.1 5.7-3.1 1-6.7-2.2-2-2.6Z", COLOURS.wanted],
  rejected: [
    "M-3-5.5 0-2.5 3-5.5 5.5-3 2.5 0 5.5 3 3 5.5 0 2.5-3 5.5-5.5 3-2.5 0-5.5-3Z",
    COLOURS.rejected,
  ],
  rescue: ["M0-6.5 6.5 0 0 6.5-6.5 0Z", COLOURS.sky],
};
/** @type {Style} */
const BONUS = { fill: tint(COLOURS.bonus, 0.25), line: COLOURS.bonus, width: 2, bold: true };
/** @type {Style} */
const WANTED = {
  fill: tint(COLOURS.wanted, 0.3),
  line: COLOURS.wanted,
  width: 2,
  bold: true,
  badge: "wanted",
};

/**
 * @param {Scene} scene @param {number} available @param {Look} look
 * @param {(label: string) => number} measure A label's width at font size 1. @returns {Drawing}
 */
export function drawing(scene, available, look, measure) {
  const at = new Layout(scene, available);
  const pen = new Pen(at, look, measure);
  pen.caption(at.x(-1), 12, "anchor");
  pen.node(-1, 0, scene.labels[scene.step.anchor], { fill: look.ink, ink: look.paper, bold: true });
  for (let slot = 0; slot < at.slots; slot++) drawSlot(pen, slot);
  if (at.past("candidates")) {
    const x = at.x(-1) + at.box / 2 - 8 * scene.scale;
    for (let row = 1; row < at.top; row++)
      pen.text(x, at.y(row), `${row + 1}`, 10 * scene.scale, look.faint);
  }
  if (at.past("done")) drawVerdict(pen);
  const { boxes, texts, badges } = pen;
  return {
    width: at.width,
    height: at.height,
    centre: at.centre,
    lines: lines(at, look),
    boxes,
    texts,
    badges,
  };
}

class Pen {
  /** @type {Shape[]} */ boxes = [];
  /** @type {Shape[]} */ texts = [];
  /** @type {Shape[]} */ badges = [];

  /** @param {Layout} at @param {Look} look @param {(label: string) => number} measure */
  constructor(at, look, measure) {
    this.at = at;
    this.look = look;
    this.measure = measure;
  }

  /** @param {number} x @param {number} y @param {string} text @param {number} size @param {string} fill */
  text(x, y, text, size, fill, bold = false) {
    this.texts.push({
      x,
      y: y + size * 0.34,
      text,
      fill,
      "font-size": size,
      "font-weight": bold ? 700 : 400,
    });
  }

  /** @param {number} x @param {number} y At scale 1. @param {string} text */
  caption(x, y, text, size = 11.5) {
    this.text(x, y * this.at.scene.scale, text, size * this.at.scene.scale, this.look.faint);
  }

  /** A token's box. With an `id`, it can be selected; a `rank` is written inside it. @param {number} slot @param {number} row @param {string} label @param {Style} style */
  node(slot, row, label, style, id = -1, rank = "") {
    const { at, look } = this;
    const [x, y, { scale }] = [at.x(slot), at.y(row), at.scene];
    const indent = rank ? 17 * scale : 0;
    const { text, size } = fitted(label, this.measure(label), at.box - 8 - indent, 12.5 * scale);
    this.boxes.push({
      x: x - at.box / 2,
      y: y - at.boxHeight / 2,
      width: at.box,
      height: at.boxHeight,
      rx: 5 * scale,
      fill: style.fill,
      stroke: style.line ?? "none",
      "stroke-width": style.width ?? 0,
      "data-slot": slot,
      "data-id": id,
      "data-label": label,
    });
    if (rank) this.text(x - at.box / 2 + 10 * scale, y, rank, 9 * scale, style.ink ?? look.faint);
    this.text(x + indent / 2, y, text, size, style.ink ?? look.ink, style.bold);
    if (!style.badge) return;
    const [d, fill] = BADGES[style.badge];
    this.badges.push({
      d,
      fill,
      stroke: look.paper,
      transform: `translate(${x + at.box / 2 - 1} ${y - 7 * scale}) scale(${scale})`,
    });
  }
}

/** @param {Pen} pen @param {number} slot */
function drawSlot(pen, slot) {
  const { at, look } = pen;
  const { step, note, labels } = at.scene;
  pen.caption(
    at.x(slot),
    12,
    slot >= step.verified && at.past("verify") && !note.tree ? "not verified" : `slot ${slot}`,
  );
  if (!at.past("candidates")) {
    pen.node(slot, 0, "mask", { fill: tint(COLOURS.grey, 0.15), ink: look.faint });
    return;
  }
  if (step.confidence)
    pen.caption(at.x(slot), 26, `${fixed(100 * Number(step.confidence[slot]), 0)}% confident`, 10);
  const weights = step.unary ? softmax(step.unary[slot]) : [];
  at.columns[slot].forEach((id, row) => {
    const rank = at.rank(slot, id);
    const mark =
      rank === row + 1 ? "" : rank === Infinity ? `>${at.candidates[slot].length}` : `${rank}`;
    pen.node(
      slot,
      row,
      labels[id],
      styleOf(at, look, { slot, id }, weights[rank - 1] ?? 0),
      id,
      mark,
    );
  });
}

/** @param {Layout} at @param {Look} look @param {TokenAt} token @param {number} weight Its unary probability. @returns {Style} */
function styleOf(at, look, { slot, id }, weight) {
  const { step, note, focus, other } = at.scene;
  const picked =
    id === step.path[slot] && at.reached("walk", slot) && (!note.tree || slot < step.verified);
  const judged = at.reached("verify", slot) && slot < step.verified;
  /** @type {Style} */
  let style = { fill: tint(COLOURS.grey, 0.09 + 0.36 * Math.sqrt(weight)) };
  if (picked && judged && slot < step.accepted) {
    style = {
      fill: COLOURS.accepted,
      ink: "#ffffff",
      bold: true,
      badge: note.rescues.includes(slot) && "rescue",
    };
  } else if (picked && judged && slot === step.accepted) {
    style = {
      fill: tint(COLOURS.rejected, 0.16),
      line: COLOURS.rejected,
      width: 2,
      bold: true,
      badge: "rejected",
    };
  } else if (at.treeNodes(slot).includes(id) && !(slot === step.accepted && id === note.wanted)) {
    style = { ...style, line: COLOURS.bonus, width: 1.5, bold: true };
  } else if (picked) {
    style = {
      ...style,
      line: at.reached("verify", slot) ? COLOURS.grey : look.ink,
      width: 1.5,
      bold: true,
    };
  } else if (judged && slot === step.accepted && id === note.wanted) {
    style = WANTED;
  }
  if (focus?.slot === slot && focus.id === id) return { ...style, line: look.ink, width: 2.5 };
  if (!picked && at.past("done") && other?.ids[slot] === id)
    return { ...style, line: COLOURS.other, width: 2 };
  if (!style.bold && focus && at.onward[slot - focus.slot - 1] === id)
    return { ...style, line: COLOURS.sky, width: 2 };
  return style;
}

/** The target's own token, the text that was finally committed, and the accept point. @param {Pen} pen */
function drawVerdict(pen) {
  const { at, look } = pen;
  const { step, note, labels, scale } = at.scene;
  if (at.ends && note.wanted != null) {
    pen.caption(at.x(at.slots), 12, at.slots ? "bonus" : "next token");
    pen.node(at.slots, 0, labels[note.wanted], BONUS, note.wanted);
  }
  if (!at.slots) return;
  const y = at.y(at.textRow);
  pen.text(at.x(-1), y, "final text", 11.5 * scale, look.faint);
  note.ahead.forEach((id, slot) => {
    const later = { fill: look.paper, ink: look.faint, line: look.grid, width: 1 };
    const style =
      slot < step.accepted
        ? { fill: tint(COLOURS.accepted, 0.2) }
        : slot > step.accepted
          ? later
          : slot < step.verified
            ? WANTED
            : BONUS;
    pen.node(slot, at.textRow, labels[id], style, id);
  });
  pen.text(
    Math.min(acceptPoint(at), at.width - 46 * scale),
    y + 24 * scale,
    "accept point",
    11.5 * scale,
    look.ink,
    true,
  );
}
