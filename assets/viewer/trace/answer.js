// The answer as running text. Of a long one, only the steps near the window are on the page.

import { box, el, fill } from "../common/dom.js";
import { emptyOutline } from "./outline.js";

/** @type {Record<string, string>} */
const CLASSES = {
  d: "lens-draft",
  r: "lens-rescue",
  c: "lens-correction",
  b: "lens-bonus",
  p: "lens-plain",
};
const NAMES = { d: "accepted draft", r: "rescue", c: "correction", b: "bonus" };
const REACH = 120; // steps on each side

export const legend = () =>
  box(
    "legend",
    Object.entries(NAMES).map(([source, name]) => el("span", { class: CLASSES[source] }, name)),
  );

export class Answer {
  node = box("text");
  outline = emptyOutline();
  /** The steps on the page are `from` up to `to`. */
  from = 0;
  to = 0;
  /** @type {HTMLElement | null} */ selected = null;

  /** @param {(index: number, slot: number) => void} onPick */
  constructor(onPick) {
    this.node.onclick = ({ target }) => {
      const piece = /** @type {HTMLElement} */ (target).closest(".lens-step > span");
      const step = piece?.parentElement;
      if (piece && step) onPick(Number(step.dataset.step), [...step.children].indexOf(piece));
    };
    this.node.onscroll = () => this.extend();
  }

  /** @param {Outline} outline @param {boolean} grown It starts as the last one did. */
  load(outline, grown) {
    const atEnd = grown && this.to === this.outline.texts.length;
    this.outline = outline;
    if (!grown || !this.to) this.around(0);
    else if (atEnd && outline.texts.length - this.from > 6 * REACH)
      this.around(outline.texts.length - 1);
    else if (atEnd) this.node.append(...this.spans(this.to, (this.to = outline.texts.length)));
  }

  /** @param {number} index */
  around(index) {
    [this.from, this.to] = [
      Math.max(0, index - REACH),
      Math.min(this.outline.texts.length, index + REACH),
    ];
    fill(this.node, this.spans(this.from, this.to, true));
  }

  extend() {
    const { node, outline, from, to } = this;
    if (to < outline.texts.length && node.scrollTop + 2 * node.clientHeight > node.scrollHeight) {
      node.append(...this.spans(to, (this.to = Math.min(outline.texts.length, to + REACH))));
    } else if (from > 0 && node.scrollTop < node.clientHeight) {
      const below = node.scrollHeight - node.scrollTop;
      node.prepend(...this.spans((this.from = Math.max(0, from - REACH)), from, true));
      node.scrollTop = node.scrollHeight - below;
    }
  }

  /** New lines get a mark, so that they can be seen and clicked. Empty lines are closed up. @param {number} from @param {number} to */
  spans(from, to, withPrefill = false) {
    const { prefill, texts, sources } = this.outline;
    let atLineStart = (texts[from - 1]?.join("") ?? prefill).endsWith("\n");
    const marked = (/** @type {string} */ text) =>
      text
        .split(/(\n)/)
        .filter(Boolean)
        .map((part) => {
          const closed = atLineStart;
          atLineStart = part === "\n";
          return atLineStart
            ? el("i", { class: closed ? "lens-newline lens-closed" : "lens-newline" }, part)
            : part;
        });
    const steps = texts.slice(from, to).map((pieces, offset) =>
      el(
        "span",
        { class: "lens-step", "data-step": from + offset },
        pieces.map((text, slot) =>
          el("span", { class: CLASSES[sources[from + offset][slot]] }, marked(text)),
        ),
      ),
    );
    return withPrefill && !from
      ? [el("span", { title: "From the prefill" }, prefill), ...steps]
      : steps;
  }

  /** @param {number} index @param {boolean} veiled Hide its text and all after it, so as not to give it away. */
  select(index, veiled) {
    if (index < this.outline.texts.length && (index < this.from || index >= this.to))
      this.around(index);
    const selected = /** @type {HTMLElement | null} */ (
      this.node.querySelector(`[data-step="${index}"]`)
    );
    if (selected) {
      const pitch = parseFloat(getComputedStyle(this.node).lineHeight);
      const [line, first] = [
        Math.floor(selected.offsetTop / pitch),
        Math.round(this.node.scrollTop / pitch),
      ];
      const shown = Math.round(this.node.clientHeight / pitch);
      if (line < first || line >= first + shown - 1)
        this.node.scrollTop = (line - (shown >> 1)) * pitch;
    }
    this.selected?.classList.remove("lens-selected", "lens-veiled");
    (this.selected = selected)?.classList.add(veiled ? "lens-veiled" : "lens-selected");
  }
}
