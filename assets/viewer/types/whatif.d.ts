// What if's view model. Python makes it, and `make lint` checks real samples against these types.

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

interface Answers {
  whatif: { name: string; traces: number; redacted: boolean; blocks: Block[] };
  counters_whatif: Block[];
  exact: { ownDrafter: boolean; redacted: boolean; missing: string[]; found: ExactFigures | null };
  policy_outline: { head: Head; outline: Outline };
  policy_page: Page;
  draft_everywhere: Job;
  measure_costs: Job;
  calibrate: Job;
}
