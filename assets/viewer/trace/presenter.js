// A trace in front of a class: going through its steps phase by phase, or as a guessing game.

import { button } from "../common/controls.js";
import { el, fill } from "../common/dom.js";
import { GuessingGame } from "../common/guessing.js";
import { Presentation } from "../common/presentation.js";
import { Stored } from "../common/storage.js";
import { PHASES } from "../lattice/layout.js";
import { nextRound } from "./outline.js";
import { draftingPhases } from "./player.js";

/** @import { Child } from "../common/dom.js" */
/** @import { Viewer } from "./viewer.js" */

/**
 * Where a presentation is, so that a reload neither ends it nor tells the answer to its question.
 * @typedef {{ trace: string, index: number, reveal: Reveal | null, isGuessing: boolean }} Place
 */

/** @type {Stored<Place | null>} */
const lastPlace = new Stored("presented trace", null, "sessionStorage");

/** A step whose drafts are to be guessed is shown as far as this. @type {Reveal} */
const QUESTION = { phase: "walk" };
/** @type {Reveal} */
const STEP_START = { phase: "block" };

const NEEDS_TEXT =
  "Guessing needs the text, which a redacted trace does not have. " +
  "The names that stand for its tokens already say which drafts were right.";

/** @param {Child[]} words */
function sentence(...words) {
  return el("p", { class: "lens-sentence" }, ...words);
}

/**
 * Returns where this tab was presenting a trace before it was reloaded, or null if it was not.
 * @param {string} name The viewer's name for the trace.
 * @param {Head} head
 */
export function placeToResume(name, head) {
  const place = lastPlace.get();
  return place?.trace === traceKey(name, head) ? place : null;
}

/**
 * @param {string} name
 * @param {Head} head
 */
function traceKey(name, head) {
  return JSON.stringify([name, head.about, head.prompt]);
}

/**
 * Returns a step's note without what tells later steps' answers: the text past its accept point,
 * and the other paths, of which the oracle's follows that text.
 * @param {ShownStep} shown
 * @returns {Note}
 */
export function noteWithoutLaterSteps({ step, note }) {
  return { ...note, ahead: note.ahead.slice(0, step.accepted + 1), paths: {} };
}

export class Presenter {
  isGuessing = false;
  guessButton = button("Guess", () => this.toggleGuessing(), {
    title: "Guess how many drafts the target accepts (G)",
    "aria-pressed": false,
  });
  game = new GuessingGame("guesses on a trace", {
    goToAnswer: () => this.viewer.showUpTo(null),
    goToFirstRound: () => this.viewer.select(nextRound(this.viewer.outline, -1)),
  });

  /** @param {Viewer} viewer */
  constructor(viewer) {
    this.viewer = viewer;
    this.presentation = new Presentation(viewer.node, {
      turn: (by) => this.turn(by),
      isAsking: () => this.isGuessing && viewer.reveal !== null,
      onToggle: () => this.followWindow(),
    });
  }

  /** How far a step is shown when it is gone to: in a game up to its question, and else whole. */
  get arrival() {
    return this.isGuessing ? QUESTION : null;
  }

  /**
   * Shows the first step of a trace that has just been opened.
   * @param {Head} head
   * @param {number} index Unless its presentation goes on after a reload.
   */
  begin(head, index) {
    const { viewer } = this;
    const place = this.presentation.isOn ? null : placeToResume(viewer.name, head);
    if (place) {
      this.setGuessing(place.isGuessing);
      viewer.select(place.index, { reveal: place.reveal });
      this.presentation.set(true);
    } else {
      this.game.forgetVotes();
      this.setGuessing(this.isGuessing && !head.redacted);
      viewer.select(index);
    }
  }

  /** Lays the viewer out anew. Leaving the presentation ends the game and the playing. */
  followWindow() {
    const { viewer } = this;
    viewer.board.forgetFit();
    if (this.presentation.isOn) {
      viewer.draw();
    } else {
      lastPlace.set(null);
      this.setGuessing(false);
      viewer.select(viewer.index);
    }
  }

  /** Starts or ends a game. It fills the window, since the rest of the page has the answers. */
  toggleGuessing() {
    const { viewer } = this;
    if (viewer.head?.redacted) {
      fill(viewer.detail, sentence(NEEDS_TEXT));
      return;
    }
    this.game.forgetVotes();
    this.setGuessing(!this.isGuessing);
    viewer.select(viewer.index);
    this.presentation.set(true);
  }

  /** @param {boolean} isOn */
  setGuessing(isOn) {
    const { viewer } = this;
    if (isOn === this.isGuessing) {
      return;
    }
    this.isGuessing = isOn;
    this.guessButton.ariaPressed = String(isOn);
    viewer.node.classList.toggle("lens-guessed", isOn);
    viewer.board.forgetFit();
    if (isOn) {
      viewer.filters.clear(); // a filter picks steps by how they ended
    } else {
      viewer.answer.load(viewer.outline, false);
    }
  }

  /**
   * Goes one press on, or back.
   * @param {number} by
   */
  turn(by) {
    const { viewer } = this;
    const { step, reveal } = viewer;
    if (!step) {
      viewer.select(viewer.index, { reveal }); // it is still on its way, or its fetch has failed
      return;
    }
    const phase = this.phaseAfter(step, by);
    const index = this.stepAfter(by);
    if (phase) {
      viewer.player.stop();
      viewer.showUpTo(phase === "done" ? null : { phase });
    } else if (index !== null) {
      const start = this.arrival ?? STEP_START;
      viewer.node.scrollTop = 0;
      viewer.select(index, { reveal: by > 0 ? start : null });
    }
  }

  /**
   * Returns the phase that a press leads to, or undefined if it leads out of the step.
   * @param {Step} step
   * @param {number} by
   */
  phaseAfter(step, by) {
    const drafting = draftingPhases(step);
    /** @type {Phase[]} */
    const stops = [...(this.isGuessing ? drafting.slice(-1) : drafting), "done"];
    const now = PHASES.indexOf(this.viewer.reveal?.phase ?? "done");
    if (by > 0) {
      return stops.find((phase) => PHASES.indexOf(phase) > now);
    }
    return stops.findLast((phase) => PHASES.indexOf(phase) < now);
  }

  /**
   * Returns the next or the previous step of the presentation, or null if there is none.
   * @param {number} by
   */
  stepAfter(by) {
    const { index, outline, head } = this.viewer;
    if (this.isGuessing && by < 0) {
      return this.game.roundToldBefore(index);
    }
    const next = this.isGuessing ? nextRound(outline, index) : index + by;
    return next >= 0 && next < (head?.steps ?? 0) ? next : null;
  }

  /**
   * Draws what only a presentation has, and notes its place for a reload.
   * @param {Head} head
   */
  draw(head) {
    const { viewer, isGuessing } = this;
    const { index, reveal } = viewer;
    const scene = viewer.scene();
    lastPlace.set({ trace: traceKey(viewer.name, head), index, reveal, isGuessing });
    if (scene) {
      this.presentation.markEnds(this.isEnd(scene.step, -1), this.isEnd(scene.step, 1));
    }
    if (isGuessing) {
      viewer.answer.loadFirstSteps(viewer.outline, reveal ? index : index + 1);
    }
    if (isGuessing && scene) {
      fill(viewer.detail, this.playRound(scene));
    }
  }

  /**
   * Returns whether a press leads nowhere.
   * @param {Step} step
   * @param {number} by
   */
  isEnd(step, by) {
    return !this.phaseAfter(step, by) && this.stepAfter(by) === null;
  }

  /**
   * Shows a step as a round of the game, and makes the words that go over it.
   * @param {Scene} scene
   */
  playRound({ step, note, labels, reveal }) {
    const { game } = this;
    const drafts = step.path.slice(0, step.verified).map((id) => labels[id]);
    const round = { number: this.viewer.index, drafts, accepted: step.accepted };
    /** @type {Child[]} */
    const words = [];
    if (!drafts.length) {
      game.pass();
      words.push(note.sentence);
    } else if (reveal) {
      words.push(game.ask(round));
    } else {
      const { guess, answer } = game.tell(round);
      const saysTheCount = note.cause === "all accepted";
      words.push(el("b", {}, guess), saysTheCount ? " " : ` ${answer} `, note.sentence);
    }
    if (this.isEnd(step, 1)) {
      words.push(" The game ends here.");
    }
    return sentence(...words);
  }
}
