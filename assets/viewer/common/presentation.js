// What the lesson and a presented trace share: filling the window, and being turned by a clicker.

import { button } from "./controls.js";
import { el } from "./dom.js";

/** The window, in pixels, for which a presentation is designed. */
export const PROJECTOR = { width: 1280, height: 720 };

/**
 * The keys that a clicker sends, and the way that each turns.
 * @type {Record<string, number>}
 */
const TURNS = { PageDown: 1, ArrowRight: 1, ArrowDown: 1, PageUp: -1, ArrowLeft: -1, ArrowUp: -1 };

/** Where the keys are for typing, or for going through a menu. */
const TYPING = "textarea, input:not([type=range], [type=checkbox]), details.lens-menu[open]";
/** Where the arrows change a value. */
const ADJUSTING = "input[type=range], select";

/**
 * What is presented.
 * @typedef {object} Presented
 * @property {(by: number) => void} turn Goes one press on, or back.
 * @property {() => boolean} isAsking Whether the next press would tell an answer.
 * @property {() => void} onToggle It has come to fill the window, or gone back into its page.
 */

export class Presentation {
  /** Whether it fills the window. */
  isOn = false;
  button = button("Present", () => this.set(!this.isOn), { title: "Fill the window (P)" });
  backButton = this.turnButton("Back", -1);
  nextButton = this.turnButton("Next", 1);

  /**
   * @param {HTMLElement} node It must have a `tabindex`.
   * @param {Presented} presented
   * @param {{ isAlone?: boolean }} options Whether it has no page to go back into.
   */
  constructor(node, presented, { isAlone = false } = {}) {
    this.node = node;
    this.presented = presented;
    this.isAlone = isAlone;
    this.button.hidden = isAlone;
    // A slider that was dragged hands the arrows back to the clicker.
    node.addEventListener("pointerup", ({ target }) => {
      if (this.isOn && target instanceof HTMLInputElement && target.type === "range") {
        node.focus({ preventScroll: true });
      }
    });
  }

  /**
   * Fills the window, or goes back into the page.
   * @param {boolean} isWanted
   */
  set(isWanted) {
    const isOn = isWanted || this.isAlone;
    if (isOn === this.isOn) {
      return;
    }
    const { node } = this;
    this.isOn = isOn;
    node.classList.toggle("lens-presenting", isOn);
    this.button.textContent = isOn ? "Leave" : "Present";
    this.presented.onToggle();
    const focused = document.activeElement;
    if (!node.contains(focused) || !focused?.checkVisibility()) {
      node.focus({ preventScroll: true });
    }
  }

  /**
   * Makes Back or Next.
   * @param {string} text
   * @param {number} by
   */
  turnButton(text, by) {
    const node = el("button", { type: "button", class: "lens-button" }, text);
    node.onclick = (event) => this.turn(by, event.detail > 1);
    return node;
  }

  /**
   * Greys out Back at the very start, and Next at the very end.
   * @param {boolean} isAtStart
   * @param {boolean} isAtEnd
   */
  markEnds(isAtStart, isAtEnd) {
    this.backButton.ariaDisabled = String(isAtStart);
    this.nextButton.ariaDisabled = String(isAtEnd);
  }

  /**
   * Goes one press on, or back.
   * @param {number} by
   * @param {boolean} isRepeat A held key or a double click stops at a question.
   */
  turn(by, isRepeat) {
    if (isRepeat && by > 0 && this.presented.isAsking()) {
      return;
    }
    this.presented.turn(by);
  }

  /**
   * Acts on a clicker's key, and returns whether it was one.
   * @param {KeyboardEvent} event
   */
  takeClickerKey({ key, target, shiftKey, repeat }) {
    const fields = key.startsWith("Arrow") ? `${TYPING}, ${ADJUSTING}` : TYPING;
    if (!(key in TURNS) || shiftKey || isWithin(target, fields)) {
      return false;
    }
    this.turn(TURNS[key], repeat);
    return true;
  }

  /**
   * Acts on P, or on an Escape that leaves, and returns whether the key was one of these.
   * @param {KeyboardEvent} event
   */
  takeWindowKey({ key, target }) {
    const toggles = key.toLowerCase() === "p" || (key === "Escape" && this.isOn);
    if (!toggles || isWithin(target, TYPING)) {
      return false;
    }
    this.set(!this.isOn);
    return true;
  }
}

/**
 * @param {EventTarget | null} target
 * @param {string} selector
 */
function isWithin(target, selector) {
  return target instanceof Element && target.closest(selector) !== null;
}
