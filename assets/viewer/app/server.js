// Calls to the app, through Gradio.

import { fetchSignInState } from "./sign_in_state.js";

/** @typedef {"up" | "down" | "signed out" | "restarted"} ConnectionState */

const RETRY_MS = 1000;
/** In characters. A shared app turns a longer call away unread, which would look like no answer. */
const LONGEST_SHARED_CALL = 40000;

/** A request got no answer. */
class Unanswered extends Error {}

/** A request needs a sign-in that the app does not know. The connection's line says why. */
export class SignInLost extends Error {
  message = "You are not signed in.";
}

/** @param {number} milliseconds */
function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

export class Server {
  /**
   * What the app said of itself when the page was loaded.
   * @type {Site | null}
   */
  site = null;

  /**
   * @param {Gradio} gradio
   * @param {(state: ConnectionState) => void} onConnection Told what each call shows of it.
   */
  constructor(gradio, onConnection) {
    this.gradio = gradio;
    this.onConnection = onConnection;
  }

  /**
   * Asks the app once, and returns its answer.
   * @template {keyof Answers} Name
   * @param {Name} name
   * @param {object} parameters
   * @param {{ wait?: boolean }} options With `wait`, the app answers after a moment, or when the
   *   person's job ends.
   * @returns {Promise<Answers[Name]>}
   */
  async call(name, parameters = {}, { wait = false } = {}) {
    if (this.site?.shared && JSON.stringify(parameters).length > LONGEST_SHARED_CALL) {
      throw new Error("That is far more text than a visitor may send. Shorten it.");
    }
    const reply = await this.gradio.server.call({ name, with: parameters, wait }).catch(() => null);
    if (typeof reply !== "string") {
      await this.checkSignIn();
      throw new Unanswered("The app does not answer. Try again when it is back.");
    }
    this.onConnection("up");
    const { value, error } = JSON.parse(reply);
    if (error) {
      throw new Error(error);
    }
    return value;
  }

  /**
   * Asks the app until it answers. This is only for calls that change nothing.
   * @template {keyof Answers} Name
   * @param {Name} name
   * @param {object} parameters
   * @param {{ wait?: boolean }} options As for `call`.
   * @returns {Promise<Answers[Name]>}
   */
  async read(name, parameters = {}, options = {}) {
    while (true) {
      try {
        return await this.call(name, parameters, options);
      } catch (error) {
        if (error instanceof Unanswered) {
          this.onConnection("down");
        } else if (!(error instanceof SignInLost)) {
          throw error;
        }
      }
      await sleep(RETRY_MS);
    }
  }

  /** Throws, and has the page say why, if the app is there but does not know the sign-in. */
  async checkSignIn() {
    const state = await fetchSignInState();
    if (!state || state.isSignedIn) {
      return;
    }
    const wasRestarted = this.site?.shared && this.site.startId !== state.startId;
    this.onConnection(wasRestarted ? "restarted" : "signed out");
    throw new SignInLost();
  }

  /**
   * Sends files to the app, and returns their paths there.
   * @param {File[]} files
   */
  async upload(files) {
    const paths = [];
    for (const file of files) {
      const sent = await this.gradio.upload(file).catch(() => null);
      if (!sent?.path) {
        await this.checkSignIn();
        throw new Error(
          `${file.name} was not sent: it is too large for this app, or too much was sent in two ` +
            "minutes, or the app does not answer.",
        );
      }
      paths.push(sent.path);
    }
    return paths;
  }
}
