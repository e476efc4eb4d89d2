// Draws a report's blocks, which Python makes.

import { button, PRIMARY } from "../common/controls.js";
import { box, el, fill, remark } from "../common/dom.js";
import { percent } from "../common/numbers.js";
import { explained } from "../common/terms.js";
import { chartMenu, ReportChart } from "./chart.js";
import { LatticePair } from "./pair.js";
import { focusFirstChip, offerSteps, offerTraces } from "./places.js";
import { table } from "./table.js";
import { verdictWords } from "./verdict.js";

/** @import { Child } from "../common/dom.js" */
/** @import { Row } from "./table.js" */

/**
 * Makes a titled section that holds a report.
 * @param {string} title
 * @param {Report} report
 * @param {HTMLElement} [tools]
 */
export function section(title, report, tools) {
  return el(
    "section",
    { class: "lens-section", tabindex: -1, "aria-label": title },
    box("row", el("h3", {}, title), tools),
    report.node,
  );
}

/**
 * Returns the parts of a text of ours, in which backquotes mark code and terms explain themselves.
 * @param {string} text
 */
function withCode(text) {
  return text
    .split("`")
    .flatMap((part, index) => (index % 2 ? el("code", {}, part) : explained(part)));
}

/**
 * Makes a bar for each share, between its name and its figure.
 * @param {Cell[][]} bars Each a name and a share.
 */
function meters(bars) {
  const rows = bars.map(([name, share]) => {
    const width = percent(Number(share));
    const meter = el("span", { class: "lens-meter" }, el("i", { style: `width:${width}` }));
    return [el("span", {}, name), meter, el("span", {}, width)];
  });
  return box("shares", rows);
}

/**
 * Returns the classes of a block's card, which set its width.
 * @param {Block} block
 */
function cardClasses(block) {
  if (block.wide || block.type === "pair" || block.type === "finding") {
    return "lens-card lens-wide";
  }
  if (block.span) {
    return "lens-card lens-double";
  }
  return block.half ? "lens-card lens-half" : "lens-card";
}

/**
 * Leaves no gap in the last row of a report's narrow cards, which stand three to a row.
 * Two that are left over share a row. One that is left over joins the three before it, in pairs.
 * @param {HTMLElement[]} cards
 */
function fillRows(cards) {
  const narrow = cards.filter((card) => card.className === "lens-card");
  const first = cards.indexOf(narrow[0]);
  const standTogether = narrow.every((card, index) => cards[first + index] === card);
  const leftOver = narrow.length % 3;
  const toWiden = leftOver === 1 ? 4 : leftOver;
  if (standTogether && toWiden <= narrow.length) {
    for (const card of narrow.slice(narrow.length - toWiden)) {
      card.classList.add("lens-half");
    }
  }
}

export class Report {
  node = box("report");
  /**
   * The charts and lattices on the page, which must be released when they leave it.
   * @type {{ release(): void }[]}
   */
  figures = [];

  /** @param {ReportActions} actions */
  constructor(actions = {}) {
    this.actions = actions;
  }

  /**
   * Shows these blocks in place of the last ones.
   * @param {Block[]} blocks
   */
  load(blocks) {
    for (const figure of this.figures.splice(0)) {
      figure.release();
    }
    const cards = blocks.map((block) => this.card(block));
    fillRows(cards);
    fill(this.node, cards);
  }

  /** @param {Block} block */
  card(block) {
    const attributes = { class: cardClasses(block) };
    const note = block.note && remark(withCode(block.note));
    if (block.folded) {
      return el("details", attributes, el("summary", {}, block.title), note, this.body(block));
    }
    const title = block.title && el("h4", {}, block.title);
    return el("section", attributes, title, note, this.body(block));
  }

  /**
   * Makes what a block's card holds under its title.
   * @param {Block} block
   * @returns {Child}
   */
  body(block) {
    switch (block.type) {
      case "chart":
        return this.chartBody(block);
      case "table":
        return this.tableBody(block);
      case "pair":
        return this.pairBody(block);
      case "finding":
        return this.findingBody(block);
      case "cautions":
        return notices(block.lines);
      case "verdict":
        return this.verdictBody(block);
      default:
        return block.code && el("pre", { tabindex: 0 }, block.code);
    }
  }

  /** @param {ChartBlock} block */
  chartBody(block) {
    const chips = box("chips");
    const chart = new ReportChart(block, (index, label) => this.follow(block, index, label, chips));
    this.figures.push(chart);
    return [chartMenu(block), chart.node, chart.barButtons(), chips];
  }

  /** @param {TableBlock} block */
  tableBody(block) {
    if (!block.rows.length) {
      return null;
    }
    const chips = box("chips");
    const rows = block.rows.map((_, index) => this.tableRow(block, index, chips));
    const { title, note, fractions, explains, opens } = block;
    /** @param {number[]} order */
    const onOrder = (order) => {
      if (opens) {
        this.actions.orderTraces?.(order.map((row) => opens[row]));
      }
    };
    return [table(block.columns, rows, { title, note, fractions, explains, onOrder }), chips];
  }

  /** @param {PairBlock} block */
  pairBody(block) {
    const pair = new LatticePair(block);
    this.figures.push(pair);
    return pair.nodes;
  }

  /** @param {VerdictBlock} block */
  verdictBody(block) {
    const { segment = "", where } = block;
    const chips = box("chips");
    const showSteps = async () => {
      await this.follow(block, 0, segment, chips);
      focusFirstChip(chips);
    };
    const stepsButton = button(`Show the steps of ${segment}`, showSteps);
    return [
      el("p", { class: "lens-verdict", "data-kind": block.kind }, verdictWords(block)),
      block.advice && el("p", { class: "lens-next-step" }, withCode(block.advice)),
      where?.[0].length ? [box("next-step", stepsButton), box("next-step", chips)] : null,
    ];
  }

  /** @param {FindingBlock} block */
  findingBody(block) {
    const { severity, heading, code } = block;
    const chips = box("chips");
    const tools = box("toolbar");
    if (block.fix && this.actions.applyFix) {
      tools.append(button("Apply the fix and compare", this.actions.applyFix, { class: PRIMARY }));
    }
    if (block.where?.[0].length) {
      tools.append(button("Show its steps", () => this.follow(block, 0, heading, chips)));
    }
    return [
      el(
        "h4",
        {},
        el("span", { class: `lens-severity lens-${severity}` }, severity),
        heading,
        " ",
        el("code", { class: "lens-finding-code" }, code),
      ),
      el("p", {}, explained(block.evidence)),
      block.chart && chartMenu(block.chart),
      meters(block.bars),
      remark(withCode(block.advice)),
      tools,
      chips,
    ];
  }

  /**
   * Returns a row of a table, with what a click on it or on its cells does.
   * @param {TableBlock} block
   * @param {number} index
   * @param {HTMLElement} chips Where to offer a choice of traces.
   * @returns {Row}
   */
  tableRow(block, index, chips) {
    const cells = block.rows[index];
    if (block.links) {
      const links = block.links[index].map((link) =>
        link ? () => this.followCell(link, chips) : null,
      );
      return { cells, links };
    }
    const trace = block.opens?.[index];
    if (trace !== undefined) {
      const isCurrent = trace === this.actions.openedTrace;
      return { cells, isCurrent, act: () => this.actions.openTrace?.(trace) };
    }
    if (block.traces?.[index].length || block.where?.[index].length) {
      return { cells, act: () => this.followRow(block, index, chips) };
    }
    return { cells };
  }

  /**
   * Goes to the traces or the steps of a row.
   * @param {TableBlock} block
   * @param {number} index
   * @param {HTMLElement} chips Where to offer a choice of traces.
   */
  async followRow(block, index, chips) {
    const label = String(block.rows[index][0]);
    if (block.traces) {
      const traceNames = () => this.traceNames(0);
      await offerTraces(label, block.traces[index], chips, traceNames, (trace) => {
        this.actions.openTrace?.(trace);
      });
    } else {
      await this.follow(block, index, label, chips);
    }
    focusFirstChip(chips);
  }

  /**
   * Goes to the steps of a bar or a row.
   * @param {Links} block
   * @param {number} index
   * @param {string} label
   * @param {HTMLElement} chips Where to offer a choice of traces.
   */
  follow(block, index, label, chips) {
    const template = block.leadsTo ?? "{}";
    // The label comes from a function, so that a "$" in it stays as it is.
    const name = block.names?.[index] ?? template.replace("{}", () => label);
    const path = block.showsPath ? label : undefined;
    const traceNames = () => this.traceNames(0);
    return offerSteps(name, block.where?.[index] ?? [], chips, traceNames, (trace, steps) => {
      this.actions.openSteps?.(trace, { name, steps, path });
    });
  }

  /**
   * Goes to the steps or the traces of a scoreboard's cell.
   * @param {CellLink} link
   * @param {HTMLElement} chips Where to offer a choice of traces.
   */
  followCell({ run, name, where }, chips) {
    const traceNames = () => this.traceNames(run);
    offerSteps(name, where, chips, traceNames, (trace, steps) => {
      this.actions.openInRun?.(run, trace, name ? { name, steps } : null);
    });
  }

  /**
   * Returns what the traces of a run are called.
   * @param {number} run Its place among the compared runs; 0 if there is only one.
   */
  async traceNames(run) {
    return (await this.actions.traceNames?.(run)) ?? [];
  }
}

/**
 * Makes a box with a paragraph for each line.
 * @param {string[]} lines
 */
function notices(lines) {
  const paragraphs = lines.map((line) => el("p", {}, line));
  return box("notices", paragraphs);
}
