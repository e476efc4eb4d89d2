// The tour: a viewer of its own, with a chapter's words above it.

import { box, button, el, fill, remark } from "../common/dom.js";
import { clamp } from "../common/numbers.js";
import { table } from "../report/table.js";
import { Steps } from "../trace/steps.js";
import { Viewer } from "../trace/viewer.js";
import { Sampler } from "./sampler.js";

export class Tour {
  /** @type {Sampler | null} */ sampler = null;
  at = 0;

  /** @param {(chapter: number) => void} go Asks for a chapter, from 0. @param {HTMLElement | false} timer Stands under the table of speeds. */
  constructor(go, timer) {
    this.go = go;
    this.timer = timer;
    this.viewer = new Viewer({ chapter: (by) => (go(this.at + by), true) });
    this.viewer.node.classList.add("lens-tour");
  }

  /** @param {Lesson} lesson @param {number} wanted */
  show({ chapters, traces }, wanted) {
    const { viewer, go } = this;
    const at = (this.at = clamp(wanted, 0, chapters.length - 1));
    const [chapter, trace] = [chapters[at], traces[chapters[at].trace]];
    const dots = chapters.map(({ title }, index) => button("", () => go(index), { class: "lens-stop", title, "aria-label": title, "data-key": title, "aria-current": index === at }));
    const turn = (/** @type {string} */ text, /** @type {number} */ by) => button(text, () => go(at + by), { repeats: true });
    fill(viewer.banner, el("div", {}, el("h3", {}, chapter.title), el("p", {}, chapter.text)), el("nav", {}, box("group", turn("Back", -1), turn("Next", 1)), el("span", {}, dots)));
    const steps = Steps.of(trace);
    const shown = steps.at(chapter.step);
    this.sampler?.release();
    this.sampler = chapter.sampler && shown ? new Sampler(shown, () => (viewer.presenting ? 1.4 : 1.1)) : null;
    const speeds = chapter.table && [table(chapter.table.columns, chapter.table.rows.map((cells) => ({ cells }))), box("row", remark(chapter.table.note), this.timer)];
    fill(viewer.extra, this.sampler?.node, speeds);
    viewer.node.classList.toggle("lens-instead", Boolean(this.sampler || speeds));
    viewer.taps = chapter.taps ?? 0;
    viewer.open(trace.head, steps, { at: chapter.step });
    viewer.grow(trace.head, trace.outline);
    viewer.toggleGuessing(Boolean(chapter.guess));
    if (chapter.phase) viewer.show({ phase: chapter.phase });
  }
}
