// The answer as the picked policy would draft it, step by step.

import { Loader } from "../app/loader.js";
import { button } from "../common/controls.js";
import { box, el, fill } from "../common/dom.js";
import { Steps } from "../trace/steps.js";
import { Viewer } from "../trace/viewer.js";

/** @import { Context } from "../app/context.js" */

export class PolicyAnswer {
  loader = new Loader();
  title = el("h3");
  /** The policy whose steps are open. */
  policy = "";
  /** The policy that the user has clicked, until its lattice has been brought into view. */
  awaited = "";

  /**
   * @param {Context} app
   * @param {() => unknown} goBack Returns to the table of policies.
   */
  constructor(app, goBack) {
    this.app = app;
    this.viewer = new Viewer({
      onMove: () => this.noteStep(),
      onDraw: () => this.comeIntoViewIfAsked(),
      onError: (error) => app.status.fail(error),
    });
    this.node = el(
      "section",
      { class: "lens-section lens-policy-answer", "aria-label": "The picked policy's steps" },
      box("row", this.title, button("Back to the policies", goBack)),
      this.viewer.node,
    );
  }

  /** Keeps the step on screen in the address. */
  noteStep() {
    const { router } = this.app;
    if (router.address.view === "whatif") {
      router.note({ at: this.viewer.index });
    }
  }

  /**
   * Brings a policy's lattice into view: at once if it is open, and else when it has been drawn.
   * @param {string} policy
   */
  reveal(policy) {
    this.awaited = policy;
    this.comeIntoViewIfAsked();
  }

  /** Scrolls here, and gives the steps the keyboard. In a short window the lattice comes first. */
  comeIntoViewIfAsked() {
    if (this.awaited !== this.policy) {
      return;
    }
    this.awaited = "";
    this.node.scrollIntoView({ block: "nearest" });
    this.viewer.board.node.scrollIntoView({ block: "nearest" });
    this.viewer.node.focus({ preventScroll: true });
  }

  /**
   * Shows the answer as a policy would draft it.
   * @param {string} scope
   * @param {string} policy
   * @param {boolean} isStale
   */
  show(scope, policy, isStale) {
    return this.loader.load(
      `${scope} ${policy}`,
      isStale,
      () => this.app.server.read("policy_outline", { scope, policy }),
      (answer) => this.open(scope, policy, answer),
    );
  }

  /**
   * @param {string} scope
   * @param {string} policy
   * @param {Answers["policy_outline"]} answer
   */
  open(scope, policy, { head, outline }) {
    const { server, router } = this.app;
    /** @param {number} number */
    const fetchPage = (number) => server.read("policy_page", { scope, policy, number });
    fill(this.title, `Step by step with ${head.about}`);
    this.policy = policy;
    this.viewer.name = `${scope}-${policy}`.replaceAll(":", "-");
    this.viewer.open(head, new Steps(head.pageSteps, fetchPage, []), { at: router.address.at });
    this.viewer.grow(head, outline);
  }
}
