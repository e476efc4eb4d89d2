// What if, for an engine's counters: estimates of fewer drafts, and with costs their speed.

import { Loader } from "../app/loader.js";
import { box } from "../common/dom.js";
import { Report } from "../report/report.js";
import { CostsForm } from "../whatif/costs_form.js";

/** @import { Context } from "../app/context.js" */

/**
 * Returns the report that says why some counters give no estimates.
 * @param {Error} error
 * @returns {Block[]}
 */
function nothingToEstimate(error) {
  return [{ type: "text", title: "Nothing can be estimated", note: error.message, wide: true }];
}

export class FewerDraftsPanel {
  loader = new Loader();
  report = new Report();

  /** @param {Context} app */
  constructor(app) {
    this.app = app;
    this.costs = new CostsForm(app, "lens-counters-costs");
    this.costsCard = box("card", this.costs.node, this.costs.editors);
    this.node = box("panel", this.costsCard, this.report.node);
  }

  /**
   * Shows the estimates, or why these counters give none.
   * @param {Address} address
   * @param {boolean} isStale
   */
  show({ log: name = "", costs = "" }, isStale) {
    return this.loader.load(
      `${name} ${costs}`,
      isStale,
      () => this.fetchEstimates(name, costs),
      ({ choices, blocks }) => this.draw(choices, blocks),
    );
  }

  /**
   * Fetches the estimates, without any costs that cannot be read: the form says why.
   * @param {string} name
   * @param {string} costs
   */
  async fetchEstimates(name, costs) {
    const { server } = this.app;
    const choices = await server.read("cost_choices", { costs });
    const blocks = await server
      .read("counters_whatif", { name, costs: choices.times ? costs : "" })
      .catch(nothingToEstimate);
    return { choices, blocks };
  }

  /**
   * @param {CostChoices} choices
   * @param {Block[]} blocks
   */
  draw(choices, blocks) {
    const byDrafts = blocks.find((block) => block.type === "table"); // a row for each number
    this.costsCard.hidden = !byDrafts;
    if (byDrafts) {
      this.costs.load(choices, [byDrafts.rows.length + 1]);
    }
    this.report.load(blocks);
  }
}
