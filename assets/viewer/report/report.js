// Draws a report's blocks, which tracing/figures makes.

import { box, button, el, fill, remark } from "../common/dom.js";
import { counted, percent } from "../common/numbers.js";
import { chart } from "./chart.js";
import { pair } from "./pair.js";
import { table } from "./table.js";

/** Scroll to a part of the page, and give it the keyboard. @param {HTMLElement} node */
export function bring(node) {
  node.scrollIntoView({ block: "nearest" });
  node.focus({ preventScroll: true });
}

/** @param {string} title @param {Report} report @param {HTMLElement} [tools] */
export function section(title, report, tools) {
  return el(
    "section",
    { class: "lens-section", tabindex: -1, "aria-label": title },
    box("row", el("h3", {}, title), tools),
    report.node,
  );
}

/** A remark in which backquotes mark code. @param {string} text */
const worded = (text) =>
  remark(text.split("`").map((part, index) => (index % 2 ? el("code", {}, part) : part)));

/** @param {VerdictBlock} block */
export const verdictWords = ({ kind, text }) => [
  el("b", {}, text.slice(0, kind.length + 1)),
  text.slice(kind.length + 1).replaceAll("`", ""),
];

/** @param {Cell[][]} bars Each a name and a share. */
const meters = (bars) =>
  box(
    "shares",
    bars.map(([name, share]) => {
      const width = percent(Number(share));
      return [
        el("span", {}, name),
        el("span", { class: "lens-meter" }, el("i", { style: `width:${width}` })),
        el("span", {}, width),
      ];
    }),
  );

export class Report {
  node = box("report");
  /** @type {(() => void)[]} */ cleanups = [];

  /** @param {ReportActions} actions */
  constructor(actions = {}) {
    this.actions = actions;
  }

  /** @param {Block[]} blocks */
  load(blocks) {
    this.cleanups.splice(0).forEach((cleanup) => cleanup());
    fill(
      this.node,
      blocks.map((block) => {
        const width =
          block.wide || block.type === "pair" || block.type === "finding"
            ? " lens-wide"
            : block.span
              ? " lens-double"
              : block.half
                ? " lens-half"
                : "";
        if (block.folded)
          return el(
            "details",
            { class: `lens-card${width}` },
            el("summary", {}, block.title),
            this.body(block),
          );
        return el(
          "section",
          { class: `lens-card${width}` },
          block.title && el("h4", {}, block.title),
          block.note && worded(block.note),
          this.body(block),
        );
      }),
    );
  }

  /** @param {Block} block @returns {import("../common/dom.js").Child} */
  body(block) {
    const choices = box("chips");
    switch (block.type) {
      case "chart":
        return [
          chart(block, (index, label) => this.follow(block, index, label, choices), this.cleanups),
          choices,
        ];
      case "table":
        return (
          block.rows.length > 0 && [
            table(
              block.columns,
              block.rows.map((cells, index) => this.row(block, cells, index, choices)),
              block.fractions,
            ),
            choices,
          ]
        );
      case "pair":
        return pair(block, this.cleanups);
      case "cautions":
        return box(
          "notices",
          block.lines.map((line) => el("p", {}, line)),
        );
      case "finding":
        return [
          el(
            "h4",
            {},
            el("span", { class: `lens-severity lens-${block.severity}` }, block.severity),
            block.code,
          ),
          el("p", {}, block.evidence),
          meters(block.bars),
          worded(block.advice),
          box(
            "toolbar",
            block.fix &&
              this.actions.fix &&
              button("Apply the fix and compare", this.actions.fix, {
                class: "lens-button lens-primary",
              }),
            Boolean(block.where?.[0].length) &&
              button("Show its steps", () => this.follow(block, 0, block.code, choices)),
          ),
          choices,
        ];
      case "verdict":
        return el("p", { class: "lens-verdict", "data-kind": block.kind }, verdictWords(block));
      default:
        return block.code && el("pre", { tabindex: 0 }, block.code);
    }
  }

  /** @param {TableBlock} block @param {Cell[]} cells @param {number} index @param {HTMLElement} choices */
  row(block, cells, index, choices) {
    const trace = block.opens?.[index];
    if (block.links)
      return {
        cells,
        links: block.links[index].map((link) => link && (() => this.followCell(link, choices))),
      };
    if (trace !== undefined)
      return { cells, act: () => this.actions.open?.(trace), open: trace === this.actions.opened };
    return {
      cells,
      act:
        Boolean(block.where?.[index].length) &&
        (() => this.follow(block, index, String(cells[0]), choices)),
    };
  }

  /** Go to a bar's or a row's steps. If several traces have some, offer those. @param {Links} block @param {number} index @param {string} label @param {HTMLElement} choices */
  follow(block, index, label, choices) {
    const name = (block.leadsTo ?? "{}")
      .replace("{}", () => label)
      .replace("of 1 tokens", "of 1 token");
    this.offer(name, block.where?.[index] ?? [], choices, (trace, steps) =>
      this.actions.steps?.(trace, { name, steps, path: block.showsPath ? label : undefined }),
    );
  }

  /** @param {CellLink} link @param {HTMLElement} choices */
  followCell({ run, name, where }, choices) {
    this.offer(name, where, choices, (trace, steps) =>
      this.actions.inRun?.(run, trace, name ? { name, steps } : null),
    );
  }

  /** With no name, the traces themselves are meant. @param {string} name @param {number[][]} where @param {HTMLElement} choices @param {(trace: number, steps: number[]) => void} go */
  offer(name, where, choices, go) {
    /** @type {Map<number, number[]>} */
    const groups = new Map();
    for (const [trace, step] of where) groups.get(trace)?.push(step) ?? groups.set(trace, [step]);
    const ordered = [...groups].sort((a, b) => b[1].length - a[1].length);
    const chips = ordered.map(([trace, steps]) =>
      el(
        "button",
        { type: "button", class: "lens-chip", onclick: () => go(trace, steps) },
        `trace ${trace + 1}`,
        name && `: ${counted(steps.length, "step")}`,
      ),
    );
    fill(
      choices,
      ordered.length !== 1 && [
        remark(!name ? "Open:" : ordered.length ? `${name}, in:` : `${name}: none to show.`),
        ...chips,
      ],
    );
    if (ordered.length === 1) go(...ordered[0]);
  }
}
