// The lines in the header: the job, the last message, and a lost connection.

import { button, signButton } from "../common/controls.js";
import { box, el, fill } from "../common/dom.js";
import { SignInLost } from "./server.js";

/** @import { ConnectionState } from "./server.js" */

const MESSAGE_LIFE_MS = 5000;
const READING_MS_A_CHARACTER = 40;
const WHY_NOT_SIGNED_IN = {
  "signed out": "You are signed out, and your runs here are gone.",
  restarted: "The app was started again, so your sign-in and your runs here are gone.",
};

export class Status {
  job = box("toast job");
  message = box("toast message");
  connection = box("toast failed connection");
  node = el(
    "div",
    { class: "lens-status", role: "status", tabindex: -1 },
    this.connection,
    this.message,
    this.job,
  );
  timer = 0;

  /**
   * Shows a message for as long as it takes to read. One that `stays`, as errors and links do,
   * waits for the user's next move.
   * @param {string} text
   * @param {{ failed?: boolean, link?: HTMLElement | null, stays?: boolean }} options
   */
  say(text, { failed = false, link, stays = failed || Boolean(link) } = {}) {
    clearTimeout(this.timer);
    this.message.classList.toggle("lens-failed", failed);
    if (!text) {
      fill(this.message);
      return;
    }
    const dismissButton = signButton("×", "Dismiss", () => this.clear());
    link?.addEventListener("click", () => this.clear());
    fill(this.message, el("span", {}, text), link, dismissButton);
    if (!stays) {
      const life = MESSAGE_LIFE_MS + READING_MS_A_CHARACTER * text.length;
      this.timer = setTimeout(() => this.clear(), life);
    }
  }

  /** Takes the message away. */
  clear() {
    this.say("");
  }

  /**
   * Shows an error's message.
   * @param {unknown} error
   */
  fail(error) {
    if (error instanceof SignInLost) {
      this.clear(); // the connection's line has the cause and the way on
      return;
    }
    this.say(error instanceof Error ? error.message : String(error), { failed: true });
  }

  /**
   * Says so if the app does not answer, or does not know the sign-in.
   * @param {ConnectionState} state
   */
  showConnection(state) {
    if (this.connection.dataset.state === state) {
      return;
    }
    this.connection.dataset.state = state;
    const isSignInLost = state in WHY_NOT_SIGNED_IN;
    // What was last heard of a job no longer holds.
    this.job.hidden = isSignInLost;
    if (state === "up") {
      fill(this.connection);
    } else if (state === "down") {
      fill(this.connection, "The app does not answer. Trying again.");
    } else {
      this.clear();
      fill(
        this.connection,
        el("span", {}, WHY_NOT_SIGNED_IN[state]),
        button("Sign in", () => location.reload()),
      );
    }
  }
}
