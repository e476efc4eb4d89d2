// The answer as running text. Of a long one, only the steps near the window are on the page.

import { box, el, fill } from "../common/dom.js";
import { term } from "../common/terms.js";
import { emptyOutline, firstSteps } from "./outline.js";

/**
 * The class of a token, by the letter that an outline has for its source.
 * @type {Record<string, string>}
 */
const SOURCE_CLASSES = {
  d: "lens-draft",
  r: "lens-rescue",
  c: "lens-correction",
  b: "lens-bonus",
  p: "lens-plain",
};

/** So many steps are put on the page on each side of the one that is wanted. */
const REACH = 120;
/** An answer that is being written starts afresh at its end once the page has so many steps. */
const MOST_STEPS = 6 * REACH;

/**
 * Makes the key to the colours that an answer has.
 * @param {Outline} outline
 */
function legendOf({ sources }) {
  const names = { d: "accepted draft", r: term("rescue"), c: term("correction"), b: term("bonus") };
  return Object.entries(names)
    .filter(([source]) => sources.some((letters) => letters.includes(source)))
    .map(([source, name]) => el("span", { class: SOURCE_CLASSES[source] }, name));
}

export class Answer {
  node = box("text");
  legend = box("legend");
  outline = emptyOutline();
  // The steps on the page are those from `start` up to, but not including, `end`.
  start = 0;
  end = 0;
  /** @type {HTMLElement | null} */
  selected = null;

  /**
   * @param {(index: number, slot?: number) => void} onPick Gets the token that was clicked.
   * @param {number} firstStep The number that its first step has in the trace.
   */
  constructor(onPick, firstStep = 0) {
    this.firstStep = firstStep;
    this.node.onclick = ({ target }) => {
      const clicked = /** @type {HTMLElement} */ (target);
      const token = clicked.closest(".lens-step > span");
      const step = token?.parentElement;
      if (token && step) {
        onPick(Number(step.dataset.step), [...step.children].indexOf(token));
      } else if (clicked.closest(".lens-prefill")) {
        onPick(0); // no step wrote it, but step 0 starts from it
      }
    };
    this.node.onscroll = () => this.extendIfNearEdge();
  }

  /**
   * Shows an answer.
   * @param {Outline} outline
   * @param {boolean} hasGrown Whether it is the last one, with more steps.
   */
  load(outline, hasGrown) {
    const showedEnd = this.end === this.outline.texts.length;
    const stepCount = outline.texts.length;
    this.outline = outline;
    fill(this.legend, legendOf(outline));
    if (!hasGrown || !this.end) {
      this.showAround(0);
    } else if (showedEnd && stepCount - this.start > MOST_STEPS) {
      this.showAround(stepCount - 1);
    } else if (showedEnd) {
      this.extendTo(stepCount);
    }
  }

  /**
   * Shows the end of an answer's first steps. Nothing of the later ones is on the page.
   * @param {Outline} outline
   * @param {number} count
   */
  loadFirstSteps(outline, count) {
    this.outline = firstSteps(outline, count);
    this.showAround(this.outline.texts.length);
    this.node.scrollTop = this.node.scrollHeight;
  }

  /**
   * Puts the steps near this one on the page, in place of any others.
   * @param {number} index
   */
  showAround(index) {
    this.start = Math.max(0, index - REACH);
    this.end = Math.min(this.outline.texts.length, index + REACH);
    fill(this.node, this.prefillSpan(), this.stepSpans(this.start, this.end));
  }

  /** Puts more steps on the page, if the text is scrolled near the first or the last of them. */
  extendIfNearEdge() {
    const { node } = this;
    const stepCount = this.outline.texts.length;
    if (this.end < stepCount && node.scrollTop + 2 * node.clientHeight > node.scrollHeight) {
      this.extendTo(Math.min(stepCount, this.end + REACH));
    } else if (this.start > 0 && node.scrollTop < node.clientHeight) {
      this.extendBackTo(Math.max(0, this.start - REACH));
    }
  }

  /** @param {number} end */
  extendTo(end) {
    this.node.append(...this.stepSpans(this.end, end));
    this.end = end;
  }

  /**
   * Adds earlier steps, without moving the text that is in sight.
   * @param {number} start
   */
  extendBackTo(start) {
    const { node } = this;
    const heightBelow = node.scrollHeight - node.scrollTop;
    const spans = this.stepSpans(start, this.start);
    this.start = start;
    node.prepend(...this.prefillSpan(), ...spans);
    node.scrollTop = node.scrollHeight - heightBelow;
  }

  /** Returns a list with the prefill's text if the page starts at step 0, and else an empty one. */
  prefillSpan() {
    if (this.start) {
      return [];
    }
    const title = `This was written before step ${this.firstStep}, which starts from it`;
    return [
      el(
        "span",
        { class: "lens-prefill", title },
        new NewlineMarker("").mark(this.outline.prefill),
      ),
    ];
  }

  /**
   * Makes a span for each of these steps, with a span within it for each token.
   * @param {number} start
   * @param {number} end
   */
  stepSpans(start, end) {
    const { prefill, texts, sources } = this.outline;
    const marker = new NewlineMarker(texts[start - 1]?.join("") ?? prefill);
    return texts.slice(start, end).map((tokens, offset) => {
      const index = start + offset;
      const spans = tokens.map((text, slot) =>
        el("span", { class: SOURCE_CLASSES[sources[index][slot]] }, marker.mark(text)),
      );
      return el("span", { class: "lens-step", "data-step": index }, spans);
    });
  }

  /**
   * Marks a step, and scrolls to it.
   * @param {number} index
   * @param {boolean} isVeiled Hides its text and all after it, so as not to give it away.
   */
  select(index, isVeiled) {
    const isOnPage = index >= this.start && index < this.end;
    if (index < this.outline.texts.length && !isOnPage) {
      this.showAround(index);
    }
    /** @type {HTMLElement | null} */
    const span = this.node.querySelector(`[data-step="${index}"]`);
    if (span) {
      this.scrollTo(span);
    }
    this.selected?.classList.remove("lens-selected", "lens-veiled");
    this.selected = span;
    span?.classList.add(isVeiled ? "lens-veiled" : "lens-selected");
  }

  /**
   * Scrolls by whole lines, so that a span that is out of sight comes to the middle.
   * @param {HTMLElement} span
   */
  scrollTo(span) {
    const { node } = this;
    const lineHeight = parseFloat(getComputedStyle(node).lineHeight);
    const line = Math.floor(span.offsetTop / lineHeight);
    const firstLine = Math.round(node.scrollTop / lineHeight);
    const lineCount = Math.round(node.clientHeight / lineHeight);
    if (line < firstLine || line >= firstLine + lineCount - 1) {
      node.scrollTop = (line - Math.floor(lineCount / 2)) * lineHeight;
    }
  }
}

/** Gives new lines a mark, so that they can be seen and clicked. Empty lines are closed up. */
class NewlineMarker {
  /** @param {string} textBefore */
  constructor(textBefore) {
    this.isAtLineStart = textBefore.endsWith("\n");
  }

  /**
   * Returns the next piece of the text, with an element for each of its new lines.
   * @param {string} text
   */
  mark(text) {
    const parts = text.split(/(\n)/).filter(Boolean);
    return parts.map((part) => {
      const classes = this.isAtLineStart ? "lens-newline lens-closed" : "lens-newline";
      this.isAtLineStart = part === "\n";
      return part === "\n" ? el("i", { class: classes }, part) : part;
    });
  }
}
