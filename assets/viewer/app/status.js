// The lines at the foot of the page: the job, the last message, and a lost connection.

import { box, button, el, fill, signButton } from "../common/dom.js";

const BRIEF_MS = 7000;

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

  /** An error, or a message with a link, stays until it is dismissed. @param {string} text @param {{ failed?: boolean, link?: HTMLElement | null }} how */
  say(text, { failed = false, link } = {}) {
    clearTimeout(this.timer);
    link?.addEventListener("click", () => this.say(""));
    this.message.classList.toggle("lens-failed", failed);
    fill(
      this.message,
      text && [el("span", {}, text), link, signButton("×", "Dismiss", () => this.say(""))],
    );
    if (text && !failed && !link) this.timer = setTimeout(() => this.say(""), BRIEF_MS);
  }

  /** @param {unknown} error */
  fail(error) {
    this.say(error instanceof Error ? error.message : String(error), { failed: true });
  }

  /** @param {"up" | "down" | "signed out"} state */
  connected(state) {
    if (this.connection.dataset.state === state) return;
    this.connection.dataset.state = state;
    const signIn = [
      el("span", {}, "The app was started again, and has forgotten your sign-in."),
      button("Sign in", () => location.reload()),
    ];
    fill(
      this.connection,
      state === "down"
        ? "The app does not answer. Trying again; nothing here is lost."
        : state !== "up" && signIn,
    );
  }
}
