// Following the person's job. It is the app's, so a page that comes back finds it again.

import { button, el, fill } from "../common/dom.js";
import { stored } from "./storage.js";

/** @typedef {import("./context.js").Context} Context */

export class Jobs {
  /** @type {Job | null} */ job = null;
  /** The router's count of moves when this page took the job up; null once it has led to the result. @type {number | null} */
  moves = null;
  following = false;
  /** The last call to stop. A start must not overtake it. @type {Promise<unknown> | null} */ stopping =
    null;
  /** Whose end has been told already, in any tab. */
  told = stored("told", "");
  words = el("span");
  bar = el("progress", { max: 1, "aria-label": "Progress" });
  stopButton = button("Stop", () => this.stop());
  /** Called with each piece of news, and whether the job ended with it. @type {((ended: boolean) => unknown)[]} */ listeners =
    [];

  /** @param {Context} app */
  constructor(app) {
    this.app = app;
    this.showButton = button("Show", () => this.job?.address && app.router.go(this.job.address));
  }

  get busy() {
    return Boolean(this.job?.busy && !this.job.stopping);
  }

  /** Whether it was started. @param {JobCall} name @param {object} given */
  async start(name, given = {}) {
    const { server, status, router } = this.app;
    try {
      await this.stopping;
      const job = await server.call(name, given);
      status.say("");
      this.moves = router.moves;
      this.take(job, true);
      return true;
    } catch (error) {
      status.fail(error);
      this.find();
      return false;
    }
  }

  stop() {
    const { server, status } = this.app;
    if (this.job)
      this.stopping = server.call("stop", { id: this.job.id }).then(
        (job) => job?.id === this.job?.id && this.take(job),
        (error) => status.fail(error),
      );
  }

  /** Take up a job that was started before this page was, or in another tab. */
  async find(lead = false) {
    const job = await this.app.server.read("job");
    if (this.following || !job) return;
    if (lead && job.busy && !job.address) this.moves = this.app.router.moves;
    this.take(job);
  }

  /** @param {Job | null} job */
  take(job, started = false) {
    const { router, status } = this.app;
    const before = this.job;
    if (before && before.id === job?.id && !before.busy && !started) return; // late news of a job that has ended
    this.job = job;
    if (job?.address && this.moves === router.moves) {
      this.moves = null;
      router.go(job.address);
    }
    const ended = !job?.busy && (started || Boolean(before?.busy));
    if (!job && before?.busy)
      status.say("The app was started again, and the job was lost with it. Run it again.", {
        failed: true,
      });
    if (job && !job.busy && (ended || this.told.get() !== job.id)) this.tell(job);
    this.draw();
    this.listeners.forEach((listener) => listener(ended));
    if (job?.busy && !this.following) this.follow();
  }

  async follow() {
    this.following = true;
    while (this.job?.busy) {
      const asked = this.job.id;
      const job = await this.app.server.read("job", {}, true);
      if (this.job.id === asked || job?.id !== asked) this.take(job);
    }
    this.following = false;
  }

  /** Whether the job's result is somewhere else than the page is. */
  get elsewhere() {
    const here = /** @type {Record<string, unknown>} */ ({ ...this.app.router.address });
    return Object.entries(this.job?.address ?? {}).some(([key, value]) => here[key] !== value);
  }

  /** @param {Job} job */
  tell(job) {
    const { router, status } = this.app;
    this.told.set(job.id);
    const link =
      job.address && this.elsewhere
        ? router.link(job.address, { class: "lens-button" }, "Show")
        : null;
    if (job.text || link)
      status.say(job.text || "The answer is ready.", { failed: job.failed, link });
  }

  draw() {
    const {
      job,
      app: { status },
    } = this;
    if (!job?.busy) return fill(status.job);
    this.words.textContent = job.text;
    this.bar.value = job.share ?? 0; // an animated bar would take processor time from the model
    this.showButton.hidden = !this.elsewhere;
    if (!status.job.firstChild)
      fill(status.job, this.words, this.bar, this.showButton, this.stopButton);
  }
}
