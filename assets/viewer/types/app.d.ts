// The app's view model. Python makes it, and `make lint` checks real samples against these types.

type Settings = Record<string, string | boolean>;
interface Field {
  name: string;
  label: string;
  group: string;
  kind: string;
  unset: string;
  choices: string[];
  suggestions: string[];
  usual: boolean;
  help: string;
}

interface Form {
  fields: Field[];
  defaults: Settings;
  pairs: { label: string; values: Settings }[];
  published: Settings | null;
  demoTarget: string;
}

interface Site {
  start: string;
  /** The ids of the bundled workload's runs. */
  workload: string[];
  aboutWorkload: string;
  startsOnExample: boolean;
  startCounters: string | null;
  form: Form | null;
  owner: boolean;
  shared: boolean;
  startId: string;
  canDelete: boolean;
  library: string | null;
}

interface RunEntry {
  id: string;
  name: string;
  traces: number;
  created: string | null;
  drafter: string | null;
  length: number | null;
  /** Whether `length` is an estimate, as in a replay that an earlier release saved. */
  estimate?: boolean;
  differs: string[];
  notice?: string;
}

/** A file of a server's counters, or a benchmark's results, of which the app keeps a copy. */
interface KeptFile {
  name: string;
  holds: string;
  result: string;
  added: string;
}

interface RunList {
  saved: RunEntry[];
  given: RunEntry[];
  examples: RunEntry[];
  workload: RunEntry[];
  /** The workload's bars, as they are saved. */
  workloadChart: ChartBlock;
  benchmarks: string[];
  counters: string[];
  /** For the id of each benchmark and each file of counters. */
  files: Record<string, KeptFile>;
  fetched: boolean;
}

/**
 * Where the page is. `trace` counts from 1, and `a` is a scope: ID, or ID:TRACE. `b` has one or
 * more scopes, with commas.
 */
interface Address {
  view: string;
  run?: string;
  trace?: number;
  step?: number;
  path?: string;
  a?: string;
  b?: string;
  bench?: string;
  log?: string;
  chapter?: number;
  beat?: number;
  // What if has the rest: the picked policy and its step, the added policies, the costs, and what
  // the chart plots.
  policy?: string;
  at?: number;
  more?: string;
  costs?: string;
  plot?: string;
  /** 1 until the user has opened or made something. The app then chooses each view's run. */
  start?: number;
}

interface Job {
  id: string;
  /** The id of the run that it makes, if it answers a prompt. */
  run: string;
  text: string;
  share: number | null;
  busy: boolean;
  stopping: boolean;
  failed: boolean;
  place: number | null;
  address: Address | null;
}

interface SavedFile {
  name: string;
  base64: string;
}

/** What was read from a prompt file or a log. `ownOptions` says that its requests set sampling. */
interface FilePreview {
  name: string;
  requests: number;
  answers: number;
  areReferences: boolean;
  suitsReplay: boolean;
  /** The saved name of the same file's counters. */
  counters: string | null;
  ownOptions: boolean;
  blocks: Block[];
}

/** What became of a message that was sent in a conversation. */
type Exchange =
  | { state: "writing" | "stopping" | "unanswered" }
  | { state: "answered"; messages: Message[]; answer: string };

/** What each call of the app gives. The other files here add their own calls. */
interface Answers {
  site: Site;
  runs: RunList;
  compare: Block[];
  benchmark: Block[];
  counters: Block[];
  redacted_scopes: string[];
  preview: FilePreview | null;
  replay_models: { target: string; drafter: string | null; changed: string[] };
  close_file: null;
  open_files: Address & { note?: string; waiting?: string };
  open_traces: string[];
  download: SavedFile;
  download_hard: SavedFile;
  download_lesson: SavedFile;
  delete: null;
  sign_out: null;
  job: Job | null;
  stop: Job | null;
  exchange: Exchange;
  run: Job;
  run_file: Job;
  replay_file: Job;
  replay: Job;
  apply_fix: Job;
  replay_log: Job;
  probe: Job;
  check: Job;
}

/** The names of the calls that start a job. */
type JobCall = { [Name in keyof Answers]: Answers[Name] extends Job ? Name : never }[keyof Answers];

/** What Gradio gives a component's script. */
interface Gradio {
  server: { call(request: object): Promise<unknown> };
  upload(file: File): Promise<{ path: string }>;
}
