// Learn: the tour.

import { Shown } from "../app/context.js";
import { box, button, remark } from "../common/dom.js";
import { clamp } from "../common/numbers.js";
import { Tour } from "../learn/tour.js";

export class LearnView {
  shown = new Shown();
  /** @type {Lesson | null} */ lesson = null;

  /** @param {import("../app/context.js").Context} app */
  constructor(app) {
    this.app = app;
    const title = "Answers one prompt with the drafter and without.";
    const timer = app.site.canTime && button("Time this computer", () => app.jobs.start("time_this_computer"), { title });
    this.tour = new Tour((chapter) => this.turn(chapter), timer);
    const examples = remark("Afterwards, try the ", app.router.link({ view: "runs" }, { class: "lens-link" }, "recorded examples"), ": three methods on one prompt, prose, code, and a planted fault.");
    this.node = box("view learn", this.tour.viewer.node, examples);
  }

  /** @param {Address} address @param {boolean} fresh */
  async show({ chapter = 1 }, fresh) {
    await this.shown.update("lesson", fresh, () => this.app.server.read("lesson"), (lesson) => (this.lesson = lesson));
    if (this.lesson) this.tour.show(this.lesson, chapter - 1);
  }

  /** @param {number} chapter */
  turn(chapter) {
    if (!this.lesson) return;
    const at = clamp(chapter, 0, this.lesson.chapters.length - 1);
    this.app.router.note({ chapter: at + 1 });
    this.tour.show(this.lesson, at);
  }
}
