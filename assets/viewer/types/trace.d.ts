// A trace's view model. Python makes it, and `make lint` checks real samples against these types.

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
  /** The end of the text before the anchor, on one line. Empty in a redacted trace. */
  before?: string;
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
  /** The glossary's name for the part that makes its transition scores, if it has any. */
  pairScorer: string;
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
  /** The tokens a step that the transition scores add, estimated in hindsight. */
  selectorGain: number | null;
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
  /** Where an exported page opens: its step, and the other path that is drawn. */
  opening?: { step: number; path: string };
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

/**
 * What is pointed at, among the transitions into a slot. With both ids it is an edge of the lattice
 * and a cell of the matrix. With one it is a candidate, and its row or its column.
 */
interface Pointed {
  slot: number;
  fromId?: number;
  toId?: number;
  isInMatrix?: boolean;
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
  pointed?: Pointed | null;
  reveal?: Reveal | null;
  other?: OtherPath & { name: string };
  allEdges?: boolean;
  /** Whose probability is written in each box. */
  probabilities?: Additions["probabilities"];
}

/** What a saved picture of a lattice has besides the lattice. */
interface Additions {
  legend?: boolean;
  context?: boolean;
  probabilities?: "drafter" | "target";
}

/** What a page without charts holds. Its steps are those from `first` on. */
interface Embedded {
  about: string;
  prompt: string;
  notices: string[];
  stepCount: number;
  first: number;
  outline: Outline;
  steps: OneStep[];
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
/** An edge as it is drawn, from a token of the slot before to one of this slot. */
interface Curve {
  slot: number;
  fromId: number;
  toId: number;
  left: number;
  right: number;
  fromY: number;
  toY: number;
}
interface Drawing {
  width: number;
  height: number;
  centre: number;
  lines: Shape[];
  curves: Curve[];
  boxes: Shape[];
  bars: Shape[];
  texts: Shape[];
  badges: Shape[];
  /** The names of the kinds of box and of the other marks that it has, apart from its lines. */
  marks: Set<string>;
}

/** A picture that is to be a file. A layer's shapes have one SVG tag, and move down by `top`. */
interface Sheet {
  title: string;
  width: number;
  height: number;
  paper: string;
  layers: { tag: string; shapes: Shape[]; top: number }[];
}

interface Answers {
  page: Page;
  trace: {
    name: string;
    traces: number;
    remark: string | null;
    head: Head;
    at: number;
    page: Page | null;
  };
  outline: { head: Head; outline: Outline };
  request: {
    prompt: string;
    messages: Message[];
    tools: object[];
    answer: string;
    settings: Settings;
  };
  inside: {
    possible: boolean;
    found: Inside | null;
    parts: string[];
    ablation: { part: string; effect: string; sides: OneStep[] } | null;
  };
  look_inside: Job;
  ablate: Job;
}
