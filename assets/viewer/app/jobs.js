// Following the person's job. It is the app's, so a page that comes back finds it again.

import { button } from "../common/controls.js";
import { el, fill } from "../common/dom.js";
import { Stored } from "../common/storage.js";

/** @import { Context } from "./context.js" */

const JOB_LOST = "The app was restarted, which ended the job. What it had saved is under Runs.";
const VISITORS_JOB_LOST =
  "Your job is gone. That happens after a sign-out, a restart of the app, or an hour away.";

export class Jobs {
  /** @type {Job | null} */
  job = null;
  /**
   * The router's count of moves when this page took the job up, or null once it has led to the
   * result. The page goes to the result only if the user has not moved meanwhile.
   * @type {number | null}
   */
  moveCountAtStart = null;
  isPolling = false;
  /**
   * The last call to stop. A start must not overtake it.
   * @type {Promise<unknown> | null}
   */
  stopRequest = null;
  /** The id of the job that this tab has seen at work, until it has told how that ended. */
  followedJob = new Stored("followed job", "", "sessionStorage");
  /**
   * Called with each piece of news, and told whether the job ended with it.
   * @type {((hasEnded: boolean) => unknown)[]}
   */
  listeners = [];

  words = el("span");
  bar = el("progress", { max: 1, "aria-label": "Progress" });
  showButton = button("Show", () => this.goToResult());
  stopButton = button("Stop", () => this.stop(), { id: "lens-stop" });

  /** @param {Context} app */
  constructor(app) {
    this.app = app;
  }

  /** Whether the job's result is somewhere else than the page is. */
  get isResultElsewhere() {
    const here = /** @type {Record<string, unknown>} */ ({ ...this.app.router.address });
    return Object.entries(this.job?.address ?? {}).some(([key, value]) => here[key] !== value);
  }

  /**
   * Starts a job and returns it, or tells the user why it cannot be started and returns null.
   * @param {JobCall} name
   * @param {object} parameters
   */
  async start(name, parameters = {}) {
    const { server, status, router } = this.app;
    try {
      await this.stopRequest;
      const job = await server.call(name, parameters);
      status.clear();
      this.moveCountAtStart = router.moveCount;
      this.takeNews(job, { isNew: true });
      return job;
    } catch (error) {
      status.fail(error);
      this.find();
      return null;
    }
  }

  stop() {
    const { server, status } = this.app;
    if (!this.job) {
      return;
    }
    this.stopRequest = server.call("stop", { id: this.job.id }).then(
      (job) => {
        if (job?.id === this.job?.id) {
          this.takeNews(job);
        }
      },
      (error) => status.fail(error),
    );
  }

  /**
   * Takes up a job that was started before this page was, or in another tab.
   * @param {{ goesToResult?: boolean }} options Whether to go to a result that is yet to come.
   */
  async find({ goesToResult = false } = {}) {
    const job = await this.app.server.read("job");
    if (this.isPolling || !job) {
      return;
    }
    if (goesToResult && job.busy && !job.address) {
      this.moveCountAtStart = this.app.router.moveCount;
    }
    this.takeNews(job);
  }

  goToResult() {
    if (this.job?.address) {
      this.app.router.go(this.job.address);
    }
  }

  /**
   * Shows the job's state as the app has just given it, and keeps asking while it is busy.
   * @param {Job | null} job
   * @param {{ isNew?: boolean }} options Whether this page has just started it.
   */
  takeNews(job, { isNew = false } = {}) {
    if (!isNew && this.hasSeenEndOf(job)) {
      return;
    }
    const hasEnded = !job?.busy && (isNew || Boolean(this.job?.busy));
    this.job = job;
    if (job?.busy) {
      this.followedJob.set(job.id);
    }
    this.goToResultIfUnmoved();
    this.tellIfOver(hasEnded);
    this.draw();
    for (const listener of this.listeners) {
      listener(hasEnded);
    }
    if (job?.busy && !this.isPolling) {
      this.poll();
    }
  }

  /**
   * Returns whether this is the job that has ended already, so that any news of it is late.
   * @param {Job | null} job
   */
  hasSeenEndOf(job) {
    return this.job !== null && this.job.id === job?.id && !this.job.busy;
  }

  /** Goes to the job's result, once, if the user has not moved since the job was taken up. */
  goToResultIfUnmoved() {
    if (this.job?.address && this.moveCountAtStart === this.app.router.moveCount) {
      this.moveCountAtStart = null;
      this.goToResult();
    }
  }

  /**
   * Tells the user if the job is lost or over. One that this tab never saw at work is old news.
   * @param {boolean} hasJustEnded
   */
  tellIfOver(hasJustEnded) {
    const { job } = this;
    if (!job && hasJustEnded) {
      this.app.status.say(this.app.site.shared ? VISITORS_JOB_LOST : JOB_LOST, { failed: true });
    } else if (job && !job.busy && (hasJustEnded || this.followedJob.get() === job.id)) {
      this.tellEnd(job);
    }
  }

  /** Asks for news until the job has ended. */
  async poll() {
    this.isPolling = true;
    while (this.job?.busy) {
      const askedId = this.job.id;
      const job = await this.app.server.read("job", {}, { wait: true });
      const isOfReplacedJob = job?.id === askedId && this.job.id !== askedId;
      if (!isOfReplacedJob) {
        this.takeNews(job);
      }
    }
    this.isPolling = false;
  }

  /**
   * Tells the user how a job ended, with a link to its result if that is elsewhere.
   * @param {Job} job
   */
  tellEnd(job) {
    const { router, status } = this.app;
    this.followedJob.set("");
    let link = null;
    if (job.address && this.isResultElsewhere) {
      link = router.link(job.address, { class: "lens-button" }, "Show");
    }
    if (job.text || link) {
      status.say(job.text || "The answer is ready.", { failed: job.failed, link });
    } else {
      status.clear(); // such as that the job was still running
    }
  }

  /** Shows the job's progress in the header, for as long as it is busy. */
  draw() {
    const { job } = this;
    const line = this.app.status.job;
    if (!job?.busy) {
      fill(line);
      return;
    }
    this.words.textContent = job.text;
    this.bar.value = job.share ?? 0; // an animated bar would take processor time from the model
    this.stopButton.ariaDisabled = String(job.stopping); // a truly disabled one loses the focus
    this.showButton.hidden = !this.isResultElsewhere;
    if (!line.firstChild) {
      fill(line, this.words, this.bar, this.showButton, this.stopButton);
    }
  }
}
