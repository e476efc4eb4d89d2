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
}

interface Answers {
  lesson: Lesson;
}
