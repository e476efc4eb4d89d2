// The lesson as a file of its own.

import { followSystemTheme } from "../common/theme.js";
import { LessonPlayer } from "./lesson.js";

/** @param {HTMLElement} parent @param {Lesson} lesson */
export function start(parent, lesson) {
  followSystemTheme();
  const player = new LessonPlayer(
    ({ chapter, beat }) => history.replaceState(null, "", `#chapter=${chapter}&beat=${beat}`),
    true,
  );
  const showAddress = () => {
    const [chapter, beat] = ["chapter", "beat"].map(
      (key) => Math.trunc(Number(new URLSearchParams(location.hash.slice(1)).get(key))) || 1,
    );
    player.show(chapter - 1, beat - 1);
  };
  parent.className = "lens lens-app";
  parent.append(player.node);
  player.load(lesson);
  addEventListener("hashchange", showAddress);
  showAddress();
}
