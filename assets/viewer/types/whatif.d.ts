// What if's view model. Python makes it, and `make lint` checks real samples against these types.

/** A policy's point in the chart, in the axes' own units, and the text that names it. */
interface PolicyLabel {
  policy: string;
  text: string;
  x: number;
  y: number;
}

interface PolicyChartBlock extends ChartBlock {
  labels: PolicyLabel[];
}

/** The milliseconds of a step's parts. `target` has pairs of tokens and their time. */
interface StepTimes {
  target: number[][];
  drafter: number | null;
  /** In percent. */
  error: number;
}

/** What the form of costs shows. Each option is a text for the address, and its label. */
interface CostChoices {
  options: string[][];
  /** Null if the costs are the user's own. */
  chosen: string | null;
  /** Where a preset's times come from. */
  source: string;
  times: StepTimes | null;
  problem: string;
}

/** A kind of policy in the menu. `asks_for` labels its number, if it takes one. */
interface PolicyKind {
  kind: string;
  label: string;
  asks_for: string;
}

/** The exact figures of every policy. `picked` is the one whose answer is drawn. */
interface ExactFigures {
  picked: string;
  policies: string[];
  /** The advice in a sentence, its reasons, and then each alternative. */
  advice: string[];
  settings: string;
  cautions: Block[];
  chart: PolicyChartBlock;
  speedChart: PolicyChartBlock | null;
  table: TableBlock;
  segments: Block[];
  costs: CostChoices;
  /** The tokens that the run verifies in a pass, and those of the widest policy. */
  widths: number[];
  menu: PolicyKind[];
  added: { name: string; label: string }[];
  showsAll: boolean;
  /** What is wrong with the added policies. */
  problems: string[];
}

interface Answers {
  whatif: { name: string; traces: number; redacted: boolean; blocks: Block[] };
  counters_whatif: Block[];
  exact: {
    name: string;
    traces: number;
    ownDrafter: boolean;
    /** Why the owner cannot draft in this app. Empty if they can. */
    obstacle: string;
    redacted: boolean;
    needsEstimates: boolean;
    missing: string[];
    figures: ExactFigures | null;
  };
  name_policies: { names: string[]; problem: string };
  cost_choices: CostChoices;
  policy_outline: { head: Head; outline: Outline };
  policy_page: Page;
  draft_everywhere: Job;
  measure_costs: Job;
  calibrate: Job;
}
