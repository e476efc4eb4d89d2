// The page's state is its address. Nothing here touches the page.

const VIEWS = ["inspect", "runs", "set", "bench", "counters", "compare", "whatif", "learn"];
/** @type {Set<string | undefined>} */
const VIEWS_OF_A_RUN = new Set(["inspect", "set"]);

/**
 * An address's keys, in the order in which they are written, and what each holds.
 * @type {Record<keyof Address, "view" | "text" | "number">}
 */
const KEYS = {
  view: "view",
  run: "text",
  trace: "number",
  step: "number",
  path: "text",
  a: "text",
  b: "text",
  bench: "text",
  log: "text",
  chapter: "number",
  beat: "number",
  policy: "text",
  at: "number",
  more: "text",
  costs: "text",
  plot: "text",
  start: "number",
};

/**
 * Reads an address from a URL's hash. A part that makes no sense is dropped.
 * @param {string} hash
 * @returns {Address}
 */
export function parseAddress(hash) {
  const parameters = new URLSearchParams(hash.replace(/^#/, ""));
  const view = VIEWS.find((name) => name === parameters.get("view")) ?? "inspect";
  /** @type {Record<string, string | number>} */
  const parts = {};
  for (const [key, kind] of Object.entries(KEYS)) {
    const text = parameters.get(key) ?? "";
    if (kind === "text" && text) {
      parts[key] = text;
    } else if (kind === "number" && /^\d{1,9}$/.test(text)) {
      parts[key] = Number(text);
    }
  }
  return { view, ...parts };
}

/**
 * Writes an address as a URL's hash, without its empty parts.
 * @param {Address} address
 */
export function formatAddress(address) {
  const parameters = new URLSearchParams();
  for (const key of /** @type {(keyof Address)[]} */ (Object.keys(KEYS))) {
    const text = String(address[key] ?? "");
    if (text) {
      parameters.append(key, text);
    }
  }
  return `#${parameters}`.replaceAll("%3A", ":");
}

/**
 * Returns a copy of an address, without `start` if the move chooses what to look at.
 * @param {Address} from
 * @param {Partial<Address>} changes
 */
function afterStart(from, changes) {
  const address = { ...from };
  if ("run" in changes || "trace" in changes || changes.log) {
    delete address.start;
  }
  return address;
}

/**
 * Returns the address that a move leads to. A move to another run or trace forgets the places
 * within the last one. The rest stays, so that each view is found again as it was left.
 * @param {Address} from
 * @param {Partial<Address>} changes
 * @returns {Address}
 */
export function changedAddress(from, changes) {
  const changesRun = "run" in changes && changes.run !== from.run;
  const changesTrace = "trace" in changes && (changes.trace ?? 1) !== (from.trace ?? 1);
  const kept = afterStart(from, changes);
  // An engine's counters are what is open, until a run is.
  if (changesRun || VIEWS_OF_A_RUN.has(changes.view)) {
    delete kept.log;
  }
  const changesLog = { ...kept, ...changes }.log !== from.log;
  if (changesRun) {
    delete kept.trace;
    delete kept.path;
    delete kept.costs;
  }
  if (changesRun || changesTrace) {
    delete kept.step;
    delete kept.at;
  }
  if (changesLog) {
    delete kept.costs;
  }
  if ((changesRun || changesTrace || changesLog) && !from.b) {
    delete kept.a; // until there is a B, A is whatever is open
  }
  return { ...kept, ...changes };
}

/**
 * Returns what the app calls an address's run, or its one trace.
 * @param {Address} address
 */
export function scopeOf({ run, trace }) {
  return trace ? `${run}:${trace}` : `${run}`;
}

/**
 * Returns what Compare calls an engine's saved counters.
 * @param {string} name
 */
export function logScope(name) {
  return `log:${name}`;
}

/**
 * Returns whether a scope names an engine's saved counters, and not a run.
 * @param {string} scope
 */
export function isLogScope(scope) {
  return scope.startsWith(logScope(""));
}
