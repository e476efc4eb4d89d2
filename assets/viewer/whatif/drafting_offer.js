// The card that says why there are no exact figures yet, and how to get them.

import { LOADS_MODELS } from "../app/actions.js";
import { scopeOf } from "../app/address.js";
import { button, PRIMARY } from "../common/controls.js";
import { el, fill, remark } from "../common/dom.js";

/** @import { Context } from "../app/context.js" */

const ONLY_ESTIMATES = "This run has only quick estimates so far.";
const WHAT_EXACT_GIVES =
  "Exact figures compare fewer drafts, trees and lookup, and say what to deploy. For them the " +
  "drafter has to draft once at every position of the text.";
const REDACTED = "Exact figures need the text, which a redacted trace does not have.";

/**
 * Returns the sentence that names the policies whose block size has not been drafted.
 * @param {string[]} labels
 */
function missingWords(labels) {
  const names = new Intl.ListFormat("en-GB").format(labels);
  return `There are no figures for ${names} yet: a block of another size has to be drafted afresh.`;
}

/**
 * Returns the sentence that says what drafting takes, or why it cannot be done here.
 * @param {Site} site
 * @param {boolean} hasOwnDrafter
 */
function draftingWords(site, hasOwnDrafter) {
  if (!site.form) {
    return "That needs the models, which this app was started without.";
  }
  if (!site.owner) {
    return "Only the app's owner can start that.";
  }
  if (hasOwnDrafter) {
    return LOADS_MODELS;
  }
  return "This run has no drafter that works here, so the one in Settings drafts.";
}

export class DraftingOffer {
  node = el("section", {
    class: "lens-card lens-drafting-offer",
    "aria-label": "Exact figures",
    hidden: true,
  });

  /** @param {Context} app */
  constructor(app) {
    this.app = app;
  }

  /** @param {Answers["exact"]} answer */
  load({ figures, missing, redacted, ownDrafter, obstacle }) {
    const { site } = this.app;
    const wasHidden = this.node.hidden;
    this.node.hidden = Boolean(figures) && !missing.length;
    if (redacted) {
      fill(this.node, el("p", {}, REDACTED));
      return;
    }
    const how = obstacle || draftingWords(site, ownDrafter);
    const words = figures
      ? [el("p", {}, missingWords(missing)), remark(how)]
      : [
          el("h4", {}, ONLY_ESTIMATES),
          el("p", {}, WHAT_EXACT_GIVES),
          remark(how, " ", this.exampleLink()),
        ];
    const canDraft = site.owner && !obstacle;
    fill(
      this.node,
      el("div", {}, words),
      canDraft && button("Draft at every position", () => this.draft(), { class: PRIMARY }),
    );
    if (wasHidden && missing.length) {
      this.node.scrollIntoView({ block: "nearest" }); // the form that asked is further down
    }
  }

  exampleLink() {
    const { router, site } = this.app;
    const text = "See exact figures for the example workload.";
    return router.link({ run: site.workload[0] }, { class: "lens-link" }, text);
  }

  draft() {
    const { jobs, router, settings } = this.app;
    const { more = "" } = router.address;
    const scope = scopeOf(router.address);
    jobs.start("draft_everywhere", { scope, more, settings: settings?.values });
  }
}
