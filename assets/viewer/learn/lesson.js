// The lesson: a slide with a title, its words and a scene, turned by a clicker.

import { box, button, el, fill } from "../common/dom.js";
import { clamp } from "../common/numbers.js";
import { CostScene } from "./costs.js";
import { StepScene } from "./diagram.js";
import { GuessScene } from "./guess.js";
import { RaceScene } from "./race.js";
import { SamplerScene } from "./sampler.js";

/**
 * A scene may word the slide itself, through `say`, and may take a digit's key.
 * @typedef {{ say(text: string): void, next(): void }} Slide
 * @typedef {{ node: HTMLElement, show(beat: Beat): void, leave?(): void, digit?(count: number): void }} LessonScene
 */

const [WIDTH, HEIGHT, TEXT] = [1280, 720, 24]; // pixels of a slide as it is designed
const SMALLEST_TEXT = 15;
const TURNS = /** @type {Record<string, number>} */ ({
  PageDown: 1,
  ArrowRight: 1,
  ArrowDown: 1,
  PageUp: -1,
  ArrowLeft: -1,
  ArrowUp: -1,
});

export class LessonPlayer {
  /** @type {Lesson | null} */ lesson = null;
  /** @type {Record<string, LessonScene>} */ scenes = {};
  /** @type {LessonScene | null} */ scene = null;
  chapter = 0;
  beat = 0;
  projected = false;
  title = el("h2");
  words = el("p", { class: "lens-spoken", "aria-live": "polite" });
  stage = box("scene");
  stops = box("stops");
  back = button("Back", () => this.turn(-1), { repeats: true });
  onward = button("Next", () => this.turn(1), { repeats: true });
  presentButton = button("Present", () => this.present(!this.projected), {
    title: "Fill the window (P)",
  });
  node = el(
    "div",
    { class: "lens-lesson", tabindex: -1 },
    box(
      "slide",
      this.title,
      this.words,
      this.stage,
      el(
        "nav",
        { "aria-label": "Chapters" },
        this.stops,
        box("toolbar", this.presentButton, this.back, this.onward),
      ),
    ),
  );

  /** @param {(place: { chapter: number, beat: number }) => void} moved Both count from 1. @param {boolean} alone Whether it has the page to itself. */
  constructor(moved, alone) {
    this.moved = moved;
    this.alone = alone;
    this.presentButton.hidden = alone;
    this.present(alone);
    new ResizeObserver(() => this.fit()).observe(this.node);
    addEventListener("resize", () => this.fit());
    document.addEventListener("keydown", (event) => this.press(event));
  }

  /** @param {Lesson} lesson */
  load(lesson) {
    const slide = {
      say: (/** @type {string} */ text) => fill(this.words, text),
      next: () => this.turn(1),
    };
    this.lesson = lesson;
    this.scenes = {
      race: new RaceScene(lesson.race),
      step: new StepScene(lesson.step),
      guess: new GuessScene(lesson.rounds, slide),
      sampler: new SamplerScene(lesson.draws, slide),
      costs: new CostScene(lesson.costs),
    };
  }

  /** @param {number} chapter @param {number} beat */
  show(chapter, beat = 0) {
    if (!this.lesson) return;
    const { chapters } = this.lesson;
    this.chapter = clamp(chapter, 0, chapters.length - 1);
    const { title, beats, scene: name } = chapters[this.chapter];
    this.beat = clamp(beat, 0, beats.length - 1);
    const scene = this.scenes[name];
    if (scene !== this.scene) {
      this.scene?.leave?.();
      fill(this.stage, (this.scene = scene).node);
    }
    fill(this.title, title);
    fill(this.words, beats[this.beat].text);
    fill(
      this.stops,
      chapters.map((one, index) =>
        button("", () => this.show(index), {
          class: "lens-stop",
          title: one.title,
          "aria-label": one.title,
          "data-key": one.title,
          "aria-current": index === this.chapter,
        }),
      ),
    );
    this.back.ariaDisabled = String(!this.chapter && !this.beat);
    this.onward.ariaDisabled = String(
      this.chapter === chapters.length - 1 && this.beat === beats.length - 1,
    );
    scene.show(beats[this.beat]);
    this.node.scrollTop = 0;
    Object.assign(this.node.dataset, { chapter: this.chapter + 1, beat: this.beat + 1 });
    this.moved({ chapter: this.chapter + 1, beat: this.beat + 1 });
  }

  /** @param {number} by */
  turn(by) {
    const chapters = this.lesson?.chapters ?? [];
    if (chapters[this.chapter]?.beats[this.beat + by]) this.show(this.chapter, this.beat + by);
    else if (chapters[this.chapter + by]) this.show(this.chapter + by, by > 0 ? 0 : Infinity);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const { key } = event;
    const target = /** @type {HTMLElement} */ (event.target);
    const covered = document.querySelector("dialog[open], :popover-open");
    if (!this.node.clientWidth || covered || event.ctrlKey || event.metaKey || event.altKey) return;
    if (target.closest("input") && key.startsWith("Arrow")) return; // they move a slider
    if (key in TURNS && this.stops.contains(target)) this.node.focus(); // its ring would stay on the chapter that was left
    if (key in TURNS) this.turn(TURNS[key]);
    else if (key === " " && !target.closest("button, a")) this.turn(1);
    else if (key === "Home") this.show(0);
    else if (key.toLowerCase() === "p") this.present(!this.projected);
    else if (key === "Escape") this.present(false);
    else if (/^\d$/.test(key)) this.scene?.digit?.(Number(key));
    else return;
    event.preventDefault();
  }

  /** @param {boolean} on */
  present(on) {
    this.projected = on || this.alone;
    this.node.classList.toggle("lens-projected", this.projected);
    this.presentButton.textContent = on ? "Leave" : "Present";
    this.fit();
  }

  /** All sizes in a slide are in em. A screen too small for it wraps the words, and scrolls the picture. */
  fit() {
    const { offsetWidth: width } = this.node;
    if (!width) return;
    const height = this.projected
      ? innerHeight
      : innerHeight - this.node.getBoundingClientRect().top - scrollY - 12;
    this.node.style.fontSize = `${Math.max(SMALLEST_TEXT, TEXT * Math.min(width / WIDTH, height / HEIGHT))}px`;
  }
}
