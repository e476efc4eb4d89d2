// The lesson as a file of its own.

import { followSystemTheme } from "../common/theme.js";
import { LessonPlayer } from "./lesson.js";

/**
 * Returns the chapter or the beat that the address names, counted from 1.
 * @param {"chapter" | "beat"} key
 */
function numberInAddress(key) {
  const text = new URLSearchParams(location.hash.slice(1)).get(key);
  return Math.trunc(Number(text)) || 1;
}

/** @param {{ chapter: number, beat: number }} place */
function writeAddress({ chapter, beat }) {
  history.replaceState(null, "", `#chapter=${chapter}&beat=${beat}`);
}

/**
 * Builds the page, and shows the beat that its address names.
 * @param {HTMLElement} parent
 * @param {Lesson} lesson
 */
export function start(parent, lesson) {
  followSystemTheme();
  const player = new LessonPlayer(writeAddress, { isAlone: true });

  function showAddress() {
    player.show(numberInAddress("chapter") - 1, numberInAddress("beat") - 1);
  }

  parent.className = "lens lens-app";
  parent.append(player.node);
  player.load(lesson);
  addEventListener("hashchange", showAddress);
  showAddress();
}
