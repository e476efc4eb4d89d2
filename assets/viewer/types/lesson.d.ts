// The lesson's view model. Python makes it, and `make lint` checks real samples against these types.
// The files lesson_*.d.ts add their chapters' fields to `Beat` and `Lesson`.

/** One press of the clicker. With no `text`, its scene words it. */
interface Beat {
  stage: string;
  text: string;
}

interface Likely {
  token: string;
  p: number;
}

/** The selector's sums for a slot's candidates, after the candidate of rank `after` before them. */
interface Sums {
  after: number;
  ownScores: number[];
  fits: number[];
  totals: number[];
  best: number;
}

/** The step that the diagram follows. */
interface FollowedStep {
  question: string;
  before: string;
  anchor: string;
  /** The target's, and those of them that the drafter reads. */
  layers: number;
  taps: number[];
  /** By the drafter's layer and slot. A guess that is only noise has no token. */
  predictions: { token: string | null; p: number }[][];
  k: number;
  /** A candidate's chance by its own score, and by its transition score after the last pick. */
  candidates: (Likely & { pAfterPick: number })[][];
  /** The rescued slot's sums: after the walk's pick, and after another token. */
  rescue: { slot: number; taken: Sums; other: Sums };
  /** Each pick's rank among its slot's candidates. */
  path: number[];
  /** The target's own token for each slot. */
  wanted: string[];
  accepted: number;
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
  step: FollowedStep;
}

interface Answers {
  lesson: Lesson;
}
