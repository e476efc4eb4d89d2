// Learn: the lesson.

import { Loader } from "../app/loader.js";
import { button } from "../common/controls.js";
import { box, remark } from "../common/dom.js";
import { LessonPlayer } from "../learn/lesson.js";

/** @import { Context } from "../app/context.js" */

export class LearnView {
  loader = new Loader();
  player = new LessonPlayer((place) => this.notePlace(place));

  /** @param {Context} app */
  constructor(app) {
    this.app = app;
    const invitation = remark(
      "Afterwards, try the ",
      app.router.link({ view: "runs" }, { class: "lens-link" }, "recorded examples"),
      ": three methods on one prompt, prose, code, and a planted fault.",
    );
    const saveButton = button("Save the lesson as one file", () => app.save("download_lesson"), {
      title: "It opens in any browser, with no network.",
    });
    this.node = box("view learn", this.player.node, box("row", invitation, saveButton));
  }

  /**
   * Keeps the beat on screen in the address.
   * @param {{ chapter: number, beat: number }} place
   */
  notePlace(place) {
    const { router } = this.app;
    if (router.address.view === "learn") {
      router.note(place);
    }
  }

  async show() {
    const { app, player } = this;
    await this.loader.load(
      "lesson",
      false,
      () => app.server.read("lesson"),
      (lesson) => player.load(lesson),
    );
    const { chapter = 1, beat = 1 } = app.router.address;
    player.show(chapter - 1, beat - 1);
  }
}
