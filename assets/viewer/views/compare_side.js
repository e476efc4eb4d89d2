// One side of a comparison: a run, one trace of a set, or a server's counters.

import { isLogScope, logScope } from "../app/address.js";
import { button, setOptions } from "../common/controls.js";
import { box, el, fill } from "../common/dom.js";
import { counted } from "../common/numbers.js";

/** The name of each side. There can be no more sides than this. */
export const LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
const LONGEST_NAME = 60;

/**
 * Makes a run's option, whose text tells it from the others.
 * @param {RunEntry} run
 */
function runOption(run) {
  const parts = [run.name.slice(0, LONGEST_NAME)];
  if (run.traces > 1) {
    parts.push(counted(run.traces, "trace"));
  }
  parts.push(...run.differs);
  const isExample = Boolean(run.notice);
  if (!isExample) {
    parts.push(run.id);
  }
  return el("option", { value: run.id }, parts.filter(Boolean).join(" · "));
}

/**
 * Makes a group of options, or null if it has no runs.
 * @param {string} label
 * @param {RunEntry[]} runs
 */
function runGroup(label, runs) {
  return runs.length ? el("optgroup", { label }, runs.map(runOption)) : null;
}

/**
 * Makes the group of options for servers' saved counters, or null if there are none.
 * @param {RunList} runs
 */
function countersGroup({ counters, files }) {
  const options = counters.map((id) => el("option", { value: logScope(id) }, files[id].name));
  return options.length ? el("optgroup", { label: "Servers' counters" }, options) : null;
}

export class Side {
  /**
   * @param {number} place
   * @param {(scope: string) => void} onChoose An empty scope removes the side.
   * @param {(id: string) => Promise<string[]>} traceNames
   */
  constructor(place, onChoose, traceNames) {
    this.traceNames = traceNames;
    const letter = LETTERS[place];
    this.runSelect = el("select", { id: `lens-side-${letter}` });
    this.runSelect.onchange = () => onChoose(this.runSelect.value);
    this.traceSelect = el("select", { "aria-label": `Which traces of ${letter}` });
    this.traceSelect.onchange = () => onChoose(this.traceSelect.value);
    this.removeButton = button("×", () => onChoose(""), {
      title: `Remove ${letter}`,
      "aria-label": `Remove ${letter}`,
    });
    this.node = box(
      "side-choice",
      el("label", { for: this.runSelect.id }, letter),
      this.runSelect,
      this.traceSelect,
      place > 0 && this.removeButton,
    );
  }

  /**
   * Offers the runs, and shows the one that is chosen.
   * @param {RunList} runs
   * @param {string} scope Empty for the side that adds another run.
   */
  draw(runs, scope = "") {
    const { given, saved, counters, workload, examples } = runs;
    const id = isLogScope(scope) ? scope : scope.split(":")[0];
    const chosen = [...given, ...saved, ...workload, ...examples].find((run) => run.id === id);
    const isHere = Boolean(chosen) || counters.map(logScope).includes(id);
    const standIn = id ? `${id} (not here)` : "Add a run…";
    fill(
      this.runSelect,
      isHere ? null : el("option", { value: id }, standIn),
      runGroup("Opened at the start", given),
      runGroup("Your runs", saved),
      countersGroup(runs),
      runGroup("Example workload", workload),
      runGroup("Examples", examples),
    );
    this.runSelect.value = id;
    this.removeButton.hidden = !id;

    this.traceSelect.hidden = (chosen?.traces ?? 1) < 2;
    if (!this.traceSelect.hidden) {
      this.offerTraces(id, scope);
    }
  }

  /**
   * Offers each trace of a set by its name.
   * @param {string} id
   * @param {string} scope The one that is chosen.
   */
  async offerTraces(id, scope) {
    const names = await this.traceNames(id);
    if (this.runSelect.value !== id) {
      return; // another run has been chosen meanwhile
    }
    const traces = names.map((name, index) => [`${id}:${index + 1}`, name]);
    setOptions(this.traceSelect, [[id, "All its traces"], ...traces], scope);
  }
}
