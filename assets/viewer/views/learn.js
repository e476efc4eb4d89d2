// Learn: the lesson.

import { Shown } from "../app/context.js";
import { box, button, remark } from "../common/dom.js";
import { LessonPlayer } from "../learn/lesson.js";

export class LearnView {
  shown = new Shown();

  /** @param {import("../app/context.js").Context} app */
  constructor(app) {
    this.app = app;
    this.player = new LessonPlayer(
      (place) => app.router.address.view === "learn" && app.router.note(place),
    );
    const examples = remark(
      "Afterwards, try the ",
      app.router.link({ view: "runs" }, { class: "lens-link" }, "recorded examples"),
      ": three methods on one prompt, prose, code, and a planted fault.",
    );
    const save = button("Save the lesson as one file", () => app.save("download_lesson"), {
      title: "It opens in any browser, with no network.",
    });
    this.node = box("view learn", this.player.node, box("row", examples, save));
  }

  async show() {
    const { app, player } = this;
    await this.shown.update(
      "lesson",
      false,
      () => app.server.read("lesson"),
      (lesson) => player.load(lesson),
    );
    const { chapter = 1, beat = 1 } = app.router.address;
    player.show(chapter - 1, beat - 1);
  }
}
