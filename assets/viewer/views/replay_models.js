// The line beside a button that replays a log: which models and settings the replay will use.

import { el, fill } from "../common/dom.js";

/** @import { Context } from "../app/context.js" */
/** @import { SettingsPanel } from "../app/settings.js" */

const MUST_BE_THE_SERVERS =
  "To judge a server, use the same target, drafter and settings as it does. ";

export class ReplayModels {
  node = el("div", { class: "lens-replay-models", "aria-live": "polite" });
  /** How often the line has been asked for. Only the last answer is shown. */
  requestCount = 0;

  /**
   * @param {Context} app
   * @param {SettingsPanel} settings
   */
  constructor(app, settings) {
    this.app = app;
    this.settings = settings;
    this.opener = el(
      "button",
      { type: "button", class: "lens-link", popovertarget: settings.node.id },
      "Change them in Settings",
    );
  }

  /**
   * Asks the app what the current settings come to, and shows that.
   * @param {{ isFromServer?: boolean }} answers Whether a server may have written them.
   */
  async show({ isFromServer = true } = {}) {
    this.requestCount += 1;
    const request = this.requestCount;
    const words = await this.app.server
      .read("replay_models", { settings: this.settings.values })
      .then(describe, (error) => [`No replay can start. ${error.message} `]);
    if (request === this.requestCount) {
      fill(this.node, words, isFromServer && [el("br"), MUST_BE_THE_SERVERS], this.opener);
    }
  }
}

/** @param {Answers["replay_models"]} models */
function describe({ target, drafter, changed }) {
  return [
    "A replay uses the target ",
    el("b", {}, target),
    drafter ? [" and the drafter ", el("b", {}, drafter)] : [" and ", el("b", {}, "no drafter")],
    changed.length > 0 && [", with ", el("b", {}, changed.join(", "))],
    ". ",
  ];
}
