// The page's state is its address. Nothing here touches the page.

const VIEWS = ["inspect", "runs", "set", "bench", "counters", "compare", "whatif", "learn"];
const TEXTS = /** @type {const} */ ([
  "run",
  "path",
  "a",
  "b",
  "bench",
  "log",
  "policy",
  "more",
  "costs",
  "plot",
]);
const NUMBERS = /** @type {const} */ (["trace", "step", "chapter", "beat", "at"]);

/** @param {string} hash @returns {Address} */
export function parse(hash) {
  const given = new URLSearchParams(hash.replace(/^#/, ""));
  /** @type {Address} */
  const address = { view: VIEWS.find((view) => view === given.get("view")) ?? "inspect" };
  for (const key of TEXTS) if (given.get(key)) address[key] = String(given.get(key));
  for (const key of NUMBERS)
    if (/^\d{1,9}$/.test(given.get(key) ?? "")) address[key] = Number(given.get(key));
  return address;
}

/** @param {Address} address */
export function format(address) {
  const keys = /** @type {const} */ ([
    "view",
    "run",
    "trace",
    "step",
    "path",
    "a",
    "b",
    "bench",
    "log",
    "chapter",
    "beat",
    "policy",
    "at",
    "more",
    "costs",
    "plot",
  ]);
  const pairs = keys
    .filter((key) => (address[key] ?? "") !== "")
    .map((key) => [key, String(address[key])]);
  return `#${new URLSearchParams(pairs)}`.replaceAll("%3A", ":");
}

/**
 * A move to another run or trace forgets the places within the last one. The rest stays, so that
 * each view is found again as it was left.
 * @param {Address} from @param {Partial<Address>} changes @returns {Address}
 */
export function changed(from, changes) {
  const newRun = "run" in changes && changes.run !== from.run;
  const newTrace = newRun || ("trace" in changes && (changes.trace ?? 1) !== (from.trace ?? 1));
  const unused = newTrace && !from.b && { a: undefined }; // until there is a B, A is whatever is open
  return {
    ...from,
    ...unused,
    ...(newRun && { trace: undefined, path: undefined, costs: undefined }),
    ...(newTrace && { step: undefined, at: undefined }),
    ...changes,
  };
}

/** What the app calls the run, or its one trace. @param {Address} address */
export const scopeOf = ({ run, trace }) => (trace ? `${run}:${trace}` : `${run}`);
