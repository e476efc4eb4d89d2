// Calls to the app, through Gradio.

const RETRY_MS = 1000;
const LONGEST_CALL = 40000; // characters. A shared app turns a longer call away unread, which would look like no answer.

export class Unreachable extends Error {}

export class Server {
  limited = false;

  /** @param {Gradio} gradio @param {(state: "up" | "down" | "signed out") => void} report */
  constructor(gradio, report) {
    this.gradio = gradio;
    this.report = report;
  }

  /**
   * Ask once. With `wait`, the app answers after a moment, or when the person's job ends.
   * @template {keyof Answers} Name @param {Name} name @param {object} given @returns {Promise<Answers[Name]>}
   */
  async call(name, given = {}, wait = false) {
    if (this.limited && JSON.stringify(given).length > LONGEST_CALL)
      throw new Error("That is far more text than a visitor may send. Shorten it.");
    const reply = await this.gradio.server.call({ name, with: given, wait }).catch(() => null);
    if (typeof reply !== "string")
      throw new Unreachable(
        "The app does not answer. Nothing here is lost; try again when it is back.",
      );
    this.report("up");
    const { value, error } = JSON.parse(reply);
    if (error) throw new Error(error);
    return value;
  }

  /**
   * Ask until the app answers. Only for calls that change nothing.
   * @template {keyof Answers} Name @param {Name} name @param {object} given @returns {Promise<Answers[Name]>}
   */
  async read(name, given = {}, wait = false) {
    for (;;) {
      try {
        return await this.call(name, given, wait);
      } catch (error) {
        if (!(error instanceof Unreachable)) throw error;
      }
      const refused = await fetch("config").then(
        ({ status }) => status === 401,
        () => false,
      );
      this.report(refused ? "signed out" : "down");
      await new Promise((resume) => setTimeout(resume, RETRY_MS));
    }
  }

  /** Gives their paths on the server. @param {File[]} files */
  async upload(files) {
    const paths = [];
    for (const file of files) {
      const sent = await this.gradio.upload(file).catch(() => null);
      if (!sent?.path)
        throw new Error(
          `${file.name} was not sent: it is too large for this app, or too much was sent in two minutes, or the app does not answer.`,
        );
      paths.push(sent.path);
    }
    return paths;
  }
}
