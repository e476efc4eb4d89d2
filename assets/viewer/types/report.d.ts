// A report's view model. Python makes it, and `make lint` checks real samples against these types.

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
 * name, with {} for its label. `names` gives each its own name instead.
 */
interface Links {
  where?: number[][][];
  leadsTo?: string;
  names?: string[];
  showsPath?: boolean;
}

interface ChartBlock extends BlockFrame, Links {
  type: "chart";
  /** The name of its saved file. */
  name: string;
  figure: { data: object[]; layout: Record<string, any> };
  /** The keys of its layout that differ in a saved file. */
  paper: Record<string, any>;
  /** Whether its labels are our own words, so that their terms may explain themselves. */
  explains?: boolean;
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
  /** The columns whose cells are our own words, so that their terms may explain themselves. */
  explains?: number[];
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
  /** What it found, in plain words. */
  heading: string;
  /** Its name in JSON and in the manual. */
  code: string;
  severity: string;
  evidence: string;
  advice: string;
  bars: Cell[][];
  /** The bars, as they are saved. */
  chart?: ChartBlock | null;
  fix: boolean;
}

interface VerdictBlock extends BlockFrame, Links {
  type: "verdict";
  advice?: string;
  /** The name of the segment that it leads to. */
  segment?: string;
  canProbe?: boolean;
  kind: string;
  /** The sentence in bold. */
  lead: string;
  /** The sentences after it. */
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
  /** Told the order in which the set's table lists its traces. */
  orderTraces?(traces: number[]): void;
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

/** What an HTML export or a notebook cell holds. */
interface Exported {
  traceNames?: string[];
  traces?: Record<number, WholeTrace & { reports: TraceReports }>;
  set?: SetReports;
  whatif?: Block[];
  benchmark?: Block[];
}

interface Answers {
  reports: TraceReports;
  whole_set: SetReports & { name: string; traces: number; redacted: boolean };
  trace_names: string[];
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
  toImage(figure: object, options: object): Promise<string>;
  purge(node: HTMLElement): void;
};
