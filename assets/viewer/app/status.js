// The lines at the foot of the page: the job, the last message, and a lost connection.

import { button, signButton } from "../common/controls.js";
import { box, el, fill } from "../common/dom.js";

/** @import { ConnectionState } from "./server.js" */

const MESSAGE_LIFE_MS = 7000;

export class Status {
  job = box("toast job");
  message = box("toast message");
  connection = box("toast failed connection");
  node = el(
    "div",
    { class: "lens-status", role: "status" },
    this.connection,
    this.message,
    this.job,
  );
  timer = 0;

  /**
   * Shows a message for a while. An error, or a message with a link, stays until it is dismissed.
   * @param {string} text
   * @param {{ failed?: boolean, link?: HTMLElement | null }} options
   */
  say(text, { failed = false, link } = {}) {
    clearTimeout(this.timer);
    this.message.classList.toggle("lens-failed", failed);
    if (!text) {
      fill(this.message);
      return;
    }
    const dismissButton = signButton("×", "Dismiss", () => this.clear());
    link?.addEventListener("click", () => this.clear());
    fill(this.message, el("span", {}, text), link, dismissButton);
    if (!failed && !link) {
      this.timer = setTimeout(() => this.clear(), MESSAGE_LIFE_MS);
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
    this.say(error instanceof Error ? error.message : String(error), { failed: true });
  }

  /**
   * Says so if the app does not answer, or has forgotten the sign-in.
   * @param {ConnectionState} state
   */
  showConnection(state) {
    if (this.connection.dataset.state === state) {
      return;
    }
    this.connection.dataset.state = state;
    if (state === "up") {
      fill(this.connection);
    } else if (state === "down") {
      fill(this.connection, "The app does not answer. Trying again; nothing here is lost.");
    } else {
      fill(
        this.connection,
        el("span", {}, "The app was started again, and has forgotten your sign-in."),
        button("Sign in", () => location.reload()),
      );
    }
  }
}
