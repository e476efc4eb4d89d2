// The lesson: a slide with a title, its words and a scene, turned by a clicker.

import { button, isKeyForElsewhere } from "../common/controls.js";
import { box, el, fill } from "../common/dom.js";
import { clamp } from "../common/numbers.js";
import { Presentation, PROJECTOR } from "../common/presentation.js";
import { Stored } from "../common/storage.js";
import { ConvolutionScene } from "./convolution.js";
import { CostScene } from "./costs.js";
import { StepScene } from "./diagram.js";
import { GuessScene } from "./guess.js";
import { OutlineScene } from "./outline.js";
import { RaceScene } from "./race.js";
import { SamplerScene } from "./sampler.js";
import { showSubject } from "./subject.js";

/** @import { GuessingGame } from "../common/guessing.js" */

/**
 * What a scene may do to its slide: word it, go on to the next beat, or go back to the first.
 * @typedef {{ say(text: string): void, next(): void, restartChapter(): void }} Slide
 */

/**
 * @typedef {object} LessonScene
 * @property {HTMLElement} node
 * @property {(beat: Beat) => void} show
 * @property {() => void} [leave] Stops whatever is running in it.
 * @property {GuessingGame} [game] The game that is played in it.
 */

/** A slide's font size on the projector for which it is designed, in pixels. */
const FONT_SIZE = 24;
const SMALLEST_FONT_SIZE = 15;
const BOTTOM_MARGIN = 12;

/** Whether the lesson fills this tab's window, so that it still does after a reload. */
const wasPresented = new Stored("presented lesson", false, "sessionStorage");

export class LessonPlayer {
  /** @type {Lesson | null} */
  lesson = null;
  /** @type {Record<string, LessonScene>} */
  scenes = {};
  /** @type {LessonScene | null} */
  scene = null;
  // Both count from 0.
  chapter = 0;
  beat = 0;

  title = el("h2");
  words = el("p", { class: "lens-spoken", "aria-live": "polite" });
  sceneHolder = box("scene");
  /** Holds a button for each chapter. */
  stops = box("stops");
  nav = el("nav", { "aria-label": "Chapters" }, this.stops);
  slide = box("slide", this.title, this.words, this.sceneHolder, this.nav);
  node = el("div", { class: "lens-lesson", tabindex: -1 }, this.slide);

  /**
   * @param {(place: { chapter: number, beat: number }) => void} onMove Both count from 1.
   * @param {{ isAlone?: boolean }} options Whether it has the page to itself, and fills it.
   */
  constructor(onMove, { isAlone = false } = {}) {
    this.onMove = onMove;
    const presented = {
      turn: this.turn.bind(this),
      isAsking: () => Boolean(this.scene?.game?.asked),
      onToggle: () => this.followWindow(),
    };
    this.presentation = new Presentation(this.node, presented, { isAlone });
    const { button: presentButton, backButton, nextButton } = this.presentation;
    this.nav.append(box("toolbar", presentButton, backButton, nextButton));
    this.present(wasPresented.get());
    new ResizeObserver(() => this.fit()).observe(this.node);
    addEventListener("resize", () => this.fit());
    document.addEventListener("keydown", (event) => this.handleKey(event));
  }

  /** @param {Lesson} lesson */
  load(lesson) {
    /** @type {Slide} */
    const slide = {
      say: (text) => fill(this.words, text),
      next: () => this.turn(1),
      restartChapter: () => this.show(this.chapter),
    };
    this.lesson = lesson;
    this.scenes = {
      race: new RaceScene(lesson.race),
      outline: new OutlineScene(lesson.step),
      step: new StepScene(lesson.step),
      convolution: new ConvolutionScene(lesson.convolution, (by) => this.turn(by)),
      guess: new GuessScene(lesson.rounds, slide),
      sampler: new SamplerScene(lesson.draws, slide),
      costs: new CostScene(lesson.costs, slide),
    };
  }

  /**
   * Shows a beat of a chapter, or the nearest that there is. Both count from 0.
   * @param {number} chapter
   * @param {number} beat
   */
  show(chapter, beat = 0) {
    if (!this.lesson) {
      return;
    }
    const { chapters } = this.lesson;
    this.chapter = clamp(chapter, 0, chapters.length - 1);
    const { title, beats, scene: sceneName } = chapters[this.chapter];
    this.beat = clamp(beat, 0, beats.length - 1);
    const scene = this.scenes[sceneName];
    if (scene !== this.scene) {
      this.scene?.leave?.();
      this.scene = scene;
      fill(this.sceneHolder, scene.node);
    }
    fill(this.title, title);
    fill(this.words, beats[this.beat].text);
    this.drawNav(chapters);
    this.fit();
    scene.show(beats[this.beat]);
    this.showSubject();

    const place = { chapter: this.chapter + 1, beat: this.beat + 1 };
    this.node.dataset.chapter = String(place.chapter);
    this.node.dataset.beat = String(place.beat);
    this.onMove(place);
  }

  showSubject() {
    const scroller = this.presentation.isOn ? this.node : document.documentElement;
    showSubject(this.slide, scroller, this.nav);
  }

  /** @param {Lesson["chapters"]} chapters */
  drawNav(chapters) {
    const stops = chapters.map(({ title }, index) =>
      button("", () => this.show(index), {
        class: "lens-stop",
        title,
        "aria-label": title,
        "data-key": title,
        "aria-current": index === this.chapter,
      }),
    );
    fill(this.stops, stops);
    const isLastChapter = this.chapter === chapters.length - 1;
    const isLastBeat = this.beat === chapters[this.chapter].beats.length - 1;
    const isAtStart = this.chapter === 0 && this.beat === 0;
    this.presentation.markEnds(isAtStart, isLastChapter && isLastBeat);
  }

  /**
   * Goes to the next or the previous beat, which may be in another chapter.
   * @param {number} by
   */
  turn(by) {
    const chapters = this.lesson?.chapters ?? [];
    if (this.stops.contains(document.activeElement)) {
      this.node.focus({ preventScroll: true }); // or its ring would stay behind
    }
    if (chapters[this.chapter]?.beats[this.beat + by]) {
      this.show(this.chapter, this.beat + by);
    } else if (chapters[this.chapter + by]) {
      this.show(this.chapter + by, by > 0 ? 0 : Infinity);
    }
  }

  /** @param {KeyboardEvent} event */
  handleKey(event) {
    if (this.node.clientWidth && !isKeyForElsewhere(event) && this.takeKey(event)) {
      event.preventDefault();
    }
  }

  /**
   * Acts on a key, and returns whether it is one of the lesson's.
   * @param {KeyboardEvent} event
   */
  takeKey(event) {
    const { presentation } = this;
    const target = /** @type {HTMLElement} */ (event.target);
    if (presentation.takeClickerKey(event) || presentation.takeWindowKey(event)) {
      return true;
    }
    if (event.key === " " && !target.closest("button, a, summary, input[type=checkbox]")) {
      presentation.turn(1, event.repeat);
      return true;
    }
    if (event.key === "Home") {
      this.show(0);
      return true;
    }
    return this.scene?.game?.takeKey(event.key) ?? false;
  }

  /**
   * Fills the window, or goes back into the page.
   * @param {boolean} isOn
   */
  present(isOn) {
    this.presentation.set(isOn);
  }

  followWindow() {
    wasPresented.set(this.presentation.isOn);
    this.fit();
    this.showSubject();
  }

  /**
   * Scales the slide to its room, through its font size: all sizes in it are in em. A screen that
   * is too small for it wraps the words, and scrolls the picture.
   */
  fit() {
    const width = this.node.offsetWidth;
    if (!width) {
      return;
    }
    const zoom = Math.min(width / PROJECTOR.width, this.availableHeight() / PROJECTOR.height);
    this.node.style.fontSize = `${Math.max(SMALLEST_FONT_SIZE, FONT_SIZE * zoom)}px`;
  }

  /** Returns the height that the slide can have on the first screen. */
  availableHeight() {
    if (this.presentation.isOn) {
      return innerHeight;
    }
    return innerHeight - this.node.getBoundingClientRect().top - scrollY - BOTTOM_MARGIN;
  }
}
