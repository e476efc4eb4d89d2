// The labelled fields for a server's own times, which become the typed form of costs.

import { counted } from "../common/numbers.js";
import { CheckedField } from "./checked_field.js";

/** A number, perhaps with its unit. The typed form of costs takes just these numbers. */
const NUMBER = /^(\d+\.?\d*|\.\d+) *(?:ms|%)?$/i;
const DECIMAL = { inputmode: "decimal" };

/**
 * Returns the digits in a field, or undefined if it holds no number.
 * @param {CheckedField} field
 */
function numberIn(field) {
  return NUMBER.exec(field.text)?.[1];
}

/**
 * Returns what is wrong with a time of the target's, if anything.
 * @param {CheckedField} field
 * @param {boolean} isNeeded
 */
function targetProblem(field, isNeeded) {
  if (!field.text) {
    return isNeeded ? "Speeds need this time." : "";
  }
  return Number(numberIn(field)) > 0 ? "" : "Type a time above 0, such as 12.5.";
}

export class TimeFields {
  /**
   * @param {string} id The start of the fields' ids.
   * @param {number[]} widths The tokens that the run verifies in a pass, and then other widths.
   * @param {StepTimes | null} times What the fields start with.
   */
  constructor(id, widths, times) {
    this.runsWidth = widths[0];
    const known = new Map(times?.target.map(([width, time]) => [width, time]));
    const allWidths = [...new Set([1, ...widths, ...known.keys()])];
    this.target = allWidths
      .sort((first, second) => first - second)
      .map((width) => {
        const drafts = width === 1 ? "no drafts" : counted(width - 1, "draft");
        const label = `Target, ${counted(width, "token")} (${drafts})`;
        const placeholder = width === 1 || width === this.runsWidth ? "ms" : "ms, optional";
        const attributes = { ...DECIMAL, placeholder, value: known.get(width) };
        return { width, field: new CheckedField(`${id}-${width}`, label, attributes) };
      });
    this.drafter = new CheckedField(`${id}-drafter`, "Drafter, one step", {
      ...DECIMAL,
      placeholder: "ms",
      value: times?.drafter,
    });
    this.error = new CheckedField(`${id}-error`, "Times may be off by (%)", {
      ...DECIMAL,
      placeholder: "%, optional",
      value: times?.error || null,
    });
    this.fields = [...this.target.map(({ field }) => field), this.drafter, this.error];
  }

  /** Says at each field what is wrong with it, and returns the first field that is wrong. */
  check() {
    const { target, drafter, error, runsWidth } = this;
    const reachesRun = target.some(({ width, field }) => width >= runsWidth && field.text);
    for (const { width, field } of target) {
      field.complain(targetProblem(field, width === 1 || (width === runsWidth && !reachesRun)));
    }
    drafter.complain(numberIn(drafter) ? "" : "Type a time such as 2.5, or 0 if it takes none.");
    error.complain(numberIn(error) || !error.text ? "" : "Type a percentage, such as 5.");
    return this.fields.find((field) => field.input.ariaInvalid);
  }

  /** Returns the fields as typed costs, such as "1=12,8=14,draft=2". */
  typed() {
    const items = this.target
      .filter(({ field }) => field.text)
      .map(({ width, field }) => `${width}=${numberIn(field)}`);
    items.push(`draft=${numberIn(this.drafter)}`);
    if (this.error.text) {
      items.push(`error=${numberIn(this.error)}%`);
    }
    return items.join(",");
  }
}
