// Calls to the app, through Gradio.

/** @typedef {"up" | "down" | "signed out"} ConnectionState */

const RETRY_MS = 1000;
/** In characters. A shared app turns a longer call away unread, which would look like no answer. */
const LONGEST_SHARED_CALL = 40000;
const UNAUTHORIZED = 401;

class Unreachable extends Error {}

/** Returns whether the app is there, but has forgotten this person's sign-in. */
async function isSignedOut() {
  const response = await fetch("config").catch(() => null);
  return response?.status === UNAUTHORIZED;
}

/** @param {number} milliseconds */
function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

export class Server {
  isShared = false;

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
    if (this.isShared && JSON.stringify(parameters).length > LONGEST_SHARED_CALL) {
      throw new Error("That is far more text than a visitor may send. Shorten it.");
    }
    const reply = await this.gradio.server.call({ name, with: parameters, wait }).catch(() => null);
    if (typeof reply !== "string") {
      throw new Unreachable(
        "The app does not answer. Nothing here is lost; try again when it is back.",
      );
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
        if (!(error instanceof Unreachable)) {
          throw error;
        }
      }
      this.onConnection((await isSignedOut()) ? "signed out" : "down");
      await sleep(RETRY_MS);
    }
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
