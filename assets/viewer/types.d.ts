// The view model. Python makes it, and `make lint` checks real samples against these types.

/** Non-finite numbers arrive as text. */
type Figure = number | string;
type Grid = Figure[][];

/** What a step has recorded of one token. */
interface Values {
  unary?: Figure;
  score?: Figure;
  q?: Figure;
  p?: Figure;
  logprob?: Figure;
}

interface Message {
  role: string;
  content: string;
  reasoning_content?: string;
  tool_calls?: { function?: { name?: string; arguments?: object } }[];
}

/** One step of a trace, as docs/trace-format.md describes it. */
interface Step {
  position: number;
  anchor: number;
  path: number[];
  verified: number;
  accepted: number;
  emitted: number[];
  candidates?: number[][];
  unary?: Grid;
  scores?: Grid[];
  walk_scores?: Grid;
  q?: Grid;
  p?: Grid;
  logprobs?: Grid;
  picks?: Values[];
  target_top?: { ids: number[]; p: Figure[]; logprobs: Figure[] }[];
  final?: Values;
  confidence?: Figure[];
  timings?: Record<string, number>;
}

/** The tokens that another way of drafting takes, and how many of them match the text. */
interface OtherPath {
  ids: number[];
  accepted: number;
}

/** What Python has derived from a step. */
interface Note {
  cause: string;
  sentence: string;
  wanted: number | null;
  rescues: number[];
  /** The text finally committed at the slots. */
  ahead: number[];
  chances: (Figure | null)[];
  /** By slot and predecessor, the column that a greedy walk takes. */
  next: number[][] | null;
  paths: Record<string, OtherPath>;
  /** The nodes of a policy's tree: each one's slot, its parent's token and its own. */
  tree?: number[][];
  inside?: Inside | null;
}

/** The drafter's workings in a step, by layer and slot. `text` is what was finally committed. */
interface Inside {
  text: string[];
  predictions: { tokens: string[]; p: Figure[]; right: boolean }[][];
  attention: Grid[];
  neighbour: Grid[] | null;
  notice: string;
}

/** How a trace was drafted, as far as its lattices need to know. */
interface Manner {
  about: string;
  draftsInOnePass: boolean;
  slots: number;
  sampled: boolean;
  redacted: boolean;
}

/** What is known of a trace before its steps are fetched. */
interface Head extends Manner {
  figures: string[][];
  notices: string[];
  prompt: string;
  earlier: Message[];
  steps: number;
  pageSteps: number;
  running: boolean;
  worst: number | null;
  variants: string[];
}

/**
 * A trace's text and strip, with an item for each step from `first` on. `sources` has a letter for
 * each token of `texts`.
 */
interface Outline {
  first: number;
  prefill: string;
  lengths: number[];
  causes: string[];
  texts: string[][];
  sources: string[];
}

/** Some steps in full, from `first` on, with the label of each token in them. */
interface Page {
  first: number;
  labels: Record<number, string>;
  steps: Step[];
  notes: Note[];
}

interface WholeTrace {
  head: Head;
  outline: Outline;
  pages: Page[];
}

interface OneStep {
  manner: Manner;
  page: Page;
}

interface ShownStep {
  step: Step;
  note: Note;
  labels: Record<number, string>;
}

interface TokenAt {
  slot: number;
  id: number;
}

type Phase = "block" | "candidates" | "scores" | "walk" | "verify" | "done";
/** How far a step has been played: `upto` slots of this phase, or all of it. */
interface Reveal {
  phase: Phase;
  upto?: number;
}

/** A step, and what to show of it. */
interface Scene extends ShownStep {
  manner: Manner;
  /** The most rows of candidates to show. */
  rows: number;
  scale: number;
  focus?: TokenAt | null;
  reveal?: Reveal | null;
  other?: OtherPath & { name: string };
  allEdges?: boolean;
}

/** The colours of a theme. */
interface Look {
  ink: string;
  faint: string;
  grid: string;
  paper: string;
}

/** An SVG element's attributes, and perhaps its `text`. */
type Shape = Record<string, string | number>;
interface Drawing {
  width: number;
  height: number;
  centre: number;
  lines: Shape[];
  boxes: Shape[];
  texts: Shape[];
  badges: Shape[];
}

type Cell = string | number | null;
interface BlockFrame {
  title?: string;
  note?: string;
  wide?: boolean;
  half?: boolean;
  span?: number;
  folded?: boolean;
}

/**
 * Where a block's bars or rows lead. `where` has the [trace, step] pairs of each, and `leadsTo` their
 * name, with {} for its label.
 */
interface Links {
  where?: number[][][];
  leadsTo?: string;
  showsPath?: boolean;
}

interface ChartBlock extends BlockFrame, Links {
  type: "chart";
  figure: { data: object[]; layout: Record<string, any> };
}

interface TableBlock extends BlockFrame, Links {
  type: "table";
  columns: string[];
  rows: Cell[][];
  opens?: number[] | null;
  /** For each row, the whole traces that it leads to. */
  traces?: number[][];
  links?: (CellLink | null)[][];
  fractions?: boolean;
}

/**
 * Where a scoreboard's cell leads. `run` is a place among the compared runs. With no `name`, it
 * leads to whole traces.
 */
interface CellLink {
  run: number;
  name: string;
  where: number[][];
}

interface PairBlock extends BlockFrame {
  type: "pair";
  pairs: { caption: string; slot: number; sides: OneStep[] }[];
}

interface TextBlock extends BlockFrame {
  type: "text";
  code?: string;
}

interface CautionsBlock extends BlockFrame {
  type: "cautions";
  lines: string[];
}

interface FindingBlock extends BlockFrame, Links {
  type: "finding";
  code: string;
  severity: string;
  evidence: string;
  advice: string;
  bars: Cell[][];
  fix: boolean;
}

interface VerdictBlock extends BlockFrame, Links {
  type: "verdict";
  advice?: string;
  /** The name of the segment that it leads to. */
  segment?: string;
  canProbe?: boolean;
  kind: string;
  text: string;
}

type Block =
  ChartBlock | TableBlock | PairBlock | TextBlock | CautionsBlock | FindingBlock | VerdictBlock;

/** Some steps of a trace, for the arrows to go through, and perhaps a path to show in them. */
interface Filter {
  name: string;
  steps: number[];
  path?: string;
}

/** What a click in a report can do. Traces count from 0. */
interface ReportActions {
  openTrace?(trace: number): void;
  openSteps?(trace: number, filter: Filter): void;
  /** `run` is a place among the compared runs. */
  openInRun?(run: number, trace: number, filter: Filter | null): void;
  traceNames?(run: number): Promise<string[]>;
  applyFix?(): void;
  /** The trace that a table marks as open. */
  openedTrace?: number;
}

interface TraceReports {
  warnings: number;
  histogram: ChartBlock | null;
  doctor: Block[];
  acceptance: Block[];
  details: Block[];
}

interface SetReports {
  verdicts: Block[];
  summary: Block[];
  doctor: Block[];
  acceptance: Block[];
}

/** One press of the clicker. With no `text`, its scene words it. */
interface Beat {
  stage: string;
  text: string;
  round?: number;
  story?: string;
  count?: number;
  batch?: number;
  length?: number;
  cheaper?: number;
}

interface Likely {
  token: string;
  p: number;
}

interface Lesson {
  chapters: { title: string; scene: string; beats: Beat[] }[];
  /** The two answers that race. `at` is the second at which a step ended. */
  race: {
    question: string;
    lanes: {
      name: string;
      first: string;
      steps: { at: number; accepted: number; texts: string[] }[];
    }[];
  };
  /**
   * The step that the diagram follows. `path` has each pick's place among its slot's candidates,
   * and `wanted` the target's own tokens.
   */
  step: {
    question: string;
    before: string;
    anchor: string;
    layers: number;
    taps: number[];
    predictions: Likely[][];
    neighbour: number[][];
    k: number;
    candidates: Likely[][];
    transitions: number[][][];
    path: number[];
    wanted: string[];
    accepted: number;
  };
  rounds: {
    question: string;
    before: string;
    drafts: string[];
    accepted: number;
    wanted: string;
  }[];
  draws: { before: string; tokens: string[]; p: number[]; q: number[]; shown: number };
  costs: { weights: number; request: number; drafting: number; verify: number; drafts: number };
}

/** What an HTML export or a notebook cell holds. */
interface Exported {
  traceNames?: string[];
  traces?: Record<number, WholeTrace & { reports: TraceReports }>;
  set?: SetReports;
  whatif?: Block[];
  benchmark?: Block[];
}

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

interface RunList {
  saved: RunEntry[];
  given: RunEntry[];
  examples: RunEntry[];
  benchmarks: string[];
  counters: string[];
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
}

interface Job {
  id: string;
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

/** The exact figures of every policy. `picked` is the one whose answer is drawn. */
interface ExactFigures {
  picked: string;
  policies: string[];
  notes: Block[];
  chart: ChartBlock;
  speedChart: ChartBlock | null;
  table: TableBlock;
  segments: Block[];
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

/** What each call of the app gives. */
interface Answers {
  site: Site;
  runs: RunList;
  page: Page;
  reports: TraceReports;
  lesson: Lesson;
  compare: Block[];
  benchmark: Block[];
  counters: Block[];
  counters_whatif: Block[];
  trace: {
    name: string;
    traces: number;
    remark: string | null;
    head: Head;
    at: number;
    page: Page | null;
  };
  outline: { head: Head; outline: Outline };
  whole_set: SetReports & { name: string; traces: number; redacted: boolean };
  trace_names: string[];
  redacted_scopes: string[];
  whatif: { name: string; traces: number; redacted: boolean; blocks: Block[] };
  exact: { ownDrafter: boolean; redacted: boolean; missing: string[]; found: ExactFigures | null };
  policy_outline: { head: Head; outline: Outline };
  policy_page: Page;
  draft_everywhere: Job;
  measure_costs: Job;
  request: {
    prompt: string;
    messages: Message[];
    tools: object[];
    answer: string;
    settings: Settings;
  };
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
  inside: {
    possible: boolean;
    found: Inside | null;
    parts: string[];
    ablation: { part: string; effect: string; sides: OneStep[] } | null;
  };
  job: Job | null;
  stop: Job | null;
  run: Job;
  run_file: Job;
  replay_file: Job;
  replay: Job;
  apply_fix: Job;
  replay_log: Job;
  probe: Job;
  check: Job;
  calibrate: Job;
  look_inside: Job;
  ablate: Job;
}

/** The names of the calls that start a job. */
type JobCall = { [Name in keyof Answers]: Answers[Name] extends Job ? Name : never }[keyof Answers];

/** What Gradio gives a component's script. */
interface Gradio {
  server: { call(request: object): Promise<unknown> };
  upload(file: File): Promise<{ path: string }>;
}

/** A chart that Plotly has drawn. */
interface Plot {
  on(
    event: "plotly_click",
    listener: (click: { points: { pointIndex: number; customdata: string }[] }) => void,
  ): void;
  on(
    event: "plotly_clickannotation",
    listener: (click: { annotation: { name: string } }) => void,
  ): void;
}

declare const Plotly: {
  react(node: HTMLElement, data: object[], layout: object, config: object): Promise<Plot>;
  purge(node: HTMLElement): void;
};
