// The lesson: a slide with a title, its words and a scene, turned by a clicker.

import { button, isKeyForElsewhere } from "../common/controls.js";
import { box, el, fill } from "../common/dom.js";
import { clamp } from "../common/numbers.js";
import { ConvolutionScene } from "./convolution.js";
import { CostScene } from "./costs.js";
import { StepScene } from "./diagram.js";
import { GuessScene } from "./guess.js";
import { RaceScene } from "./race.js";
import { SamplerScene } from "./sampler.js";

/**
 * What a scene may do to its slide: word it, and go on to the next beat.
 * @typedef {{ say(text: string): void, next(): void }} Slide
 */

/**
 * @typedef {object} LessonScene
 * @property {HTMLElement} node
 * @property {(beat: Beat) => void} show
 * @property {() => void} [leave] Stops whatever is running in it.
 * @property {(count: number) => void} [vote] Takes a digit's key.
 */

/** The pixels of a slide as it is designed. */
const SLIDE = { width: 1280, height: 720, fontSize: 24 };
const SMALLEST_FONT_SIZE = 15;
const BOTTOM_MARGIN = 12;

/**
 * The keys that a clicker sends, and the way that each turns the slides.
 * @type {Record<string, number>}
 */
const TURNS = { PageDown: 1, ArrowRight: 1, ArrowDown: 1, PageUp: -1, ArrowLeft: -1, ArrowUp: -1 };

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
  isPresenting = false;

  title = el("h2");
  words = el("p", { class: "lens-spoken", "aria-live": "polite" });
  sceneHolder = box("scene");
  /** Holds a button for each chapter. */
  stops = box("stops");
  backButton = button("Back", () => this.turn(-1), { repeats: true });
  nextButton = button("Next", () => this.turn(1), { repeats: true });
  presentButton = button("Present", () => this.present(!this.isPresenting), {
    title: "Fill the window (P)",
  });
  nav = el(
    "nav",
    { "aria-label": "Chapters" },
    this.stops,
    box("toolbar", this.presentButton, this.backButton, this.nextButton),
  );
  node = el(
    "div",
    { class: "lens-lesson", tabindex: -1 },
    box("slide", this.title, this.words, this.sceneHolder, this.nav),
  );

  /**
   * @param {(place: { chapter: number, beat: number }) => void} onMove Both count from 1.
   * @param {{ isAlone?: boolean }} options Whether it has the page to itself, and fills it.
   */
  constructor(onMove, { isAlone = false } = {}) {
    this.onMove = onMove;
    this.isAlone = isAlone;
    this.presentButton.hidden = isAlone;
    this.present(isAlone);
    new ResizeObserver(() => this.fit()).observe(this.node);
    addEventListener("resize", () => this.fit());
    document.addEventListener("keydown", (event) => this.handleKey(event));
  }

  /** @param {Lesson} lesson */
  load(lesson) {
    /** @type {Slide} */
    const slide = { say: (text) => fill(this.words, text), next: () => this.turn(1) };
    this.lesson = lesson;
    this.scenes = {
      race: new RaceScene(lesson.race),
      step: new StepScene(lesson.step),
      convolution: new ConvolutionScene(lesson.convolution),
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
    scene.show(beats[this.beat]);
    this.node.scrollTop = 0;

    const place = { chapter: this.chapter + 1, beat: this.beat + 1 };
    this.node.dataset.chapter = String(place.chapter);
    this.node.dataset.beat = String(place.beat);
    this.onMove(place);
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
    this.backButton.ariaDisabled = String(this.chapter === 0 && this.beat === 0);
    this.nextButton.ariaDisabled = String(isLastChapter && isLastBeat);
  }

  /**
   * Goes to the next or the previous beat, which may be in another chapter.
   * @param {number} by
   */
  turn(by) {
    const chapters = this.lesson?.chapters ?? [];
    if (chapters[this.chapter]?.beats[this.beat + by]) {
      this.show(this.chapter, this.beat + by);
    } else if (chapters[this.chapter + by]) {
      this.show(this.chapter + by, by > 0 ? 0 : Infinity);
    }
  }

  /** @param {KeyboardEvent} event */
  handleKey(event) {
    const { key } = event;
    const target = /** @type {HTMLElement} */ (event.target);
    if (!this.node.clientWidth || isKeyForElsewhere(event)) {
      return;
    }
    const movesSlider = target.closest("input") && key.startsWith("Arrow");
    if (movesSlider) {
      return;
    }
    if (key in TURNS) {
      if (this.stops.contains(target)) {
        this.node.focus(); // or the focus ring would stay on the chapter that was left
      }
      this.turn(TURNS[key]);
    } else if (key === " " && !target.closest("button, a")) {
      this.turn(1);
    } else if (key === "Home") {
      this.show(0);
    } else if (key.toLowerCase() === "p") {
      this.present(!this.isPresenting);
    } else if (key === "Escape") {
      this.present(false);
    } else if (/^\d$/.test(key)) {
      this.scene?.vote?.(Number(key));
    } else {
      return;
    }
    event.preventDefault();
  }

  /**
   * Fills the window, or goes back into the page.
   * @param {boolean} isOn
   */
  present(isOn) {
    this.isPresenting = isOn || this.isAlone;
    this.node.classList.toggle("lens-projected", this.isPresenting);
    this.presentButton.textContent = isOn ? "Leave" : "Present";
    this.fit();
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
    const zoom = Math.min(width / SLIDE.width, this.availableHeight() / SLIDE.height);
    this.node.style.fontSize = `${Math.max(SMALLEST_FONT_SIZE, SLIDE.fontSize * zoom)}px`;
  }

  /** Returns the height that the slide can have on the first screen. */
  availableHeight() {
    if (this.isPresenting) {
      return innerHeight;
    }
    return innerHeight - this.node.getBoundingClientRect().top - scrollY - BOTTOM_MARGIN;
  }
}
