// The viewer of one trace: its text, its strip, one step's lattice, and why that step ended.

import { box, el, fill } from "../common/dom.js";
import { clamp } from "../common/numbers.js";
import { onLookChange } from "../common/theme.js";
import { Answer } from "./answer.js";
import { overview, stageParts, stepBar } from "./arrangement.js";
import { Board, USUAL_ROWS } from "./board.js";
import { explanation, slotInQuestion, targetTop } from "./detail.js";
import { figureMenus } from "./figure_menus.js";
import { Filters } from "./filters.js";
import { Heading } from "./heading.js";
import { listenForKeys } from "./keys.js";
import { Matrix } from "./matrix.js";
import { emptyOutline, joined, neighbour } from "./outline.js";
import { Player } from "./player.js";
import { movedFocus, toLight } from "./pointing.js";
import { noteWithoutLaterSteps, Presenter } from "./presenter.js";
import { Strip } from "./strip.js";

/** @import { Steps } from "./steps.js" */

/**
 * @typedef {object} Listeners
 * @property {() => void} [onMove] The step or the other path has changed.
 * @property {() => void} [onDraw] A step is on screen.
 * @property {(error: unknown) => void} [onError] A step could not be fetched.
 * @property {(by: number) => boolean} [movePrompt] Goes to another prompt of the set, and returns
 *   whether there is one.
 */

export class Viewer {
  /** @type {Head | null} */
  head = null;
  /** @type {Steps | null} */
  steps = null;
  outline = emptyOutline();
  /** The step on screen. */
  index = 0;
  /**
   * The selected token.
   * @type {TokenAt | null}
   */
  focus = null;
  /** @type {Pointed | null} */
  pointed = null;
  /**
   * How far the step has been played, or null if all of it is shown.
   * @type {Reveal | null}
   */
  reveal = null;
  /** The start of its files' names. */
  name = "lattice";

  heading = new Heading();
  answer = new Answer((index, slot) => this.select(index, { slot }));
  strip = new Strip((index) => this.select(index));
  board = new Board({
    onPick: (token) => this.toggleFocus(token),
    onPoint: (pointed) => this.pointAt(pointed),
    redraw: () => this.draw(),
    goToWorst: () => this.goToWorst(),
    onPathChange: () => this.showOtherPath(),
    pictureName: () => this.stepName,
  });
  matrix = new Matrix((pointed) => this.pointAt(pointed));
  player = new Player(
    () => this.step,
    (reveal) => this.showUpTo(reveal),
  );
  filters = new Filters({
    onChange: () => this.applyFilter(),
    onLeave: () => this.takeFocus(),
  });
  counter = el("span", { class: "lens-counter" });
  detail = el("div", { class: "lens-detail", "aria-live": "polite" });
  targetTop = box("target-top");
  /** Holds what the page adds beside the answer. */
  aside = box("aside");
  stage = box("stage");
  node = el("div", { class: "lens-viewer", tabindex: -1 });
  /** @type {Presenter} */
  presenter = new Presenter(this);
  stepBar = stepBar(this);
  saveMenus = figureMenus(this);

  /** @param {Listeners} listeners */
  constructor(listeners = {}) {
    this.listeners = listeners;
    this.matrix.node.append(this.saveMenus.matrix);
    fill(this.stage, stageParts(this));
    fill(this.node, this.heading.node, overview(this), this.stage);
    onLookChange(this.stage, () => this.refit());
    addEventListener("resize", () => this.refit());
    listenForKeys(this);
  }

  /** The step on screen with its note and labels, once it has been fetched. */
  get shownStep() {
    return this.steps?.at(this.index);
  }

  get step() {
    return this.shownStep?.step;
  }

  /** The start of the names of the files that are saved of the step on screen. */
  get stepName() {
    return `${this.name}-step-${this.index}`;
  }

  get isPresenting() {
    return this.presenter.presentation.isOn;
  }

  /**
   * Opens a trace. The lattice shows at once; the text and the strip wait for `grow`.
   * @param {Head} head
   * @param {Steps} steps
   * @param {{ at?: number, filter?: Filter | null, path?: string, note?: string | null }} options
   *   The step, the filter and the other path to start with, and what to notice in an example.
   */
  open(head, steps, { at = 0, filter = null, path = "", note } = {}) {
    this.head = head;
    this.steps = steps;
    this.outline = emptyOutline();
    this.heading.load(head, note);
    this.answer.load(this.outline, false);
    this.filters.active = this.presenter.isGuessing ? null : filter;
    this.filters.query.value = "";
    this.filters.load(this.outline);
    this.strip.load(this.outline, head.slots);
    this.board.forgetFit();
    this.board.offerPaths(head.variants, path);
    this.presenter.begin(head, at);
  }

  /**
   * Adds steps to the text and the strip. While an answer is written the lattice is left alone,
   * since drawing slows a model on the same machine.
   * @param {Head} head
   * @param {Outline} more
   */
  grow(head, more) {
    const followsWriting = head.running && this.index === 0;
    this.head = head;
    this.outline = joined(this.outline, more);
    this.heading.showFigures(head);
    this.answer.load(this.outline, more.first > 0);
    this.filters.load(this.outline);
    this.board.offerWorst(head.worst != null);
    this.strip.load(this.outline, head.slots, this.filters.active?.steps);
    if (head.steps && !this.shownStep) {
      this.select(this.index, { reveal: this.reveal });
    }
    // The chips may have moved the lattice, and a game must take the later steps' text away again.
    if (more.first === 0 || this.presenter.isGuessing) {
      this.refit();
    }
    if (followsWriting) {
      this.answer.node.scrollTop = this.answer.node.scrollHeight;
    }
  }

  /** Picks out the active filter's steps in the strip, and goes to the next of them. */
  applyFilter() {
    this.strip.load(this.outline, this.head?.slots ?? 0, this.filters.active?.steps);
    if (this.filters.onlySteps) {
      this.move(1);
    }
  }

  /**
   * Goes to the next or the previous step that the filter lets through.
   * @param {number} by
   */
  move(by) {
    this.select(neighbour(this.index, by, this.filters.onlySteps));
  }

  /** Goes to the step that missed the most tokens that were among its candidates. */
  goToWorst() {
    this.select(this.head?.worst ?? this.index);
  }

  /**
   * Goes to the next or the previous prompt of a set, and returns whether there is one.
   * @param {number} by
   */
  movePrompt(by) {
    return this.listeners.movePrompt?.(by) ?? false;
  }

  /**
   * Goes to a step, which is fetched first if need be.
   * @param {number} wanted
   * @param {{ slot?: number, reveal?: Reveal | null }} options A slot in which to select the token
   *   that the step emitted, and how far to show the step.
   */
  async select(wanted, { slot, reveal = this.presenter.arrival } = {}) {
    const { head, steps } = this;
    if (!head || !steps) {
      return;
    }
    const index = clamp(wanted, 0, Math.max(0, head.steps - 1));
    this.index = index;
    this.reveal = reveal;
    this.player.stop();
    this.listeners.onMove?.();
    if (head.steps && !steps.at(index)) {
      this.node.ariaBusy = "true";
      this.strip.select(index);
      await steps.load(index).catch((error) => this.listeners.onError?.(error));
      const hasMovedOn = this.steps !== steps || this.index !== index;
      if (hasMovedOn) {
        return;
      }
    }
    this.showStep(slot);
    if (head.steps && !head.running) {
      steps.prefetch(index, head.steps, this.filters.onlySteps);
    }
  }

  /**
   * Shows the step that was just selected. One without drafts has no phases, and is shown whole.
   * @param {number} [slot] Selects the token that the step emitted there.
   */
  showStep(slot) {
    const { step } = this;
    this.focus = null;
    if (step && slot !== undefined && slot <= step.path.length) {
      this.focus = { slot, id: step.emitted[slot] };
    }
    this.showUpTo(step?.path.length === 0 ? null : this.reveal);
  }

  /**
   * Selects a token, or clears the selection if that is the selected one already.
   * @param {TokenAt | null} token
   */
  toggleFocus(token) {
    const isSelected = token?.slot === this.focus?.slot && token?.id === this.focus?.id;
    this.focus = isSelected ? null : token;
    this.draw();
  }

  /**
   * Moves the selection to another slot's draft, or to another candidate of its own slot.
   * @param {number} bySlots
   * @param {number} byRanks
   */
  moveFocus(bySlots, byRanks) {
    const scene = this.scene();
    if (scene) {
      this.focus = movedFocus(scene, bySlots, byRanks);
      this.pointed = null;
      this.draw();
    }
  }

  /**
   * Lights an edge or a candidate, in the lattice and in the matrix.
   * @param {Pointed | null} under What the pointer is on.
   */
  pointAt(under) {
    const scene = this.scene();
    if (!scene || this.presenter.isGuessing) {
      return;
    }
    scene.pointed = toLight(scene, under);
    if (JSON.stringify(scene.pointed) !== JSON.stringify(this.pointed)) {
      this.pointed = scene.pointed;
      this.board.lattice.draw(scene);
      this.matrix.draw(scene);
    }
  }

  /**
   * Shows the step as far as it has been played, or all of it with null.
   * @param {Reveal | null} reveal
   */
  showUpTo(reveal) {
    this.reveal = reveal;
    this.pointed = null;
    this.draw();
  }

  showOtherPath() {
    this.draw();
    this.listeners.onMove?.();
  }

  /** Draws again, with as many rows of candidates as now fit. */
  refit() {
    this.board.forgetFit();
    this.draw();
  }

  /** Shares out the first screen's height. If it is short, the answer gives up a line first. */
  fit() {
    const { step, board, node } = this;
    const presenterBar = this.isPresenting ? this.stepBar : null;
    if (!step || !node.clientWidth) {
      return;
    }
    node.classList.remove("lens-cramped");
    const room = board.roomInRows(step, presenterBar);
    node.classList.toggle("lens-cramped", room > 0 && room < USUAL_ROWS);
    board.fit(board.roomInRows(step, presenterBar));
    this.matrix.availableWidth = board.node.clientWidth;
  }

  /**
   * Returns what is to be drawn, or null until the step has been fetched.
   * @returns {Scene | null}
   */
  scene() {
    const { shownStep, head, focus, pointed, reveal } = this;
    if (!shownStep || !head) {
      return null;
    }
    const shown = { ...shownStep };
    if (this.presenter.isGuessing) {
      shown.note = noteWithoutLaterSteps(shownStep);
    }
    const options = this.board.optionsFor(shown, this.isPresenting);
    return { ...shown, ...options, manner: head, focus, pointed, reveal };
  }

  draw() {
    if (!this.head) {
      return;
    }
    const isEmpty = this.head.steps === 0;
    if (this.stage.hidden !== isEmpty) {
      this.stage.hidden = isEmpty;
    }
    if (this.isPresenting) {
      this.presenter.draw(this.head); // it stands over the lattice, so it comes before the fit
    }
    if (!this.board.fittingRows) {
      this.fit();
    }
    // The first three measure the page. Changing it only afterwards saves laying it out twice.
    const scene = this.scene();
    this.answer.select(this.index, Boolean(this.reveal));
    if (scene) {
      this.board.draw(scene);
    }
    this.strip.select(this.index);
    this.saveMenus.strip.hidden = !this.outline.lengths.length;
    this.node.classList.toggle("lens-unrevealed", Boolean(this.reveal));
    this.node.dataset.step = scene ? String(this.index) : "";
    this.node.ariaBusy = String(!isEmpty && !scene);
    fill(this.counter, `Step ${this.index}`);
    if (scene) {
      if (!this.presenter.isGuessing) {
        this.drawDetail(scene);
      }
      this.listeners.onDraw?.();
    }
  }

  /**
   * Fills the places beside and under the lattice.
   * @param {Scene} scene
   */
  drawDetail(scene) {
    fill(this.detail, explanation(scene));
    const slot = slotInQuestion(scene);
    this.matrix.draw(scene);
    const top = slot !== null && targetTop(scene, slot);
    fill(this.targetTop, top && [top, this.saveMenus.targetTop]);
    this.saveMenus.scores.hidden = !this.detail.querySelector("table");
  }

  /**
   * Fills the window, or goes back into the page.
   * @param {boolean} isOn
   */
  present(isOn) {
    this.presenter.presentation.set(isOn);
  }

  /** Ends any playing, search, filter and selection. */
  escape() {
    this.filters.clear();
    this.select(this.index);
  }

  /** Takes the keyboard's focus. */
  takeFocus() {
    this.node.focus({ preventScroll: true });
  }
}
