// What the sampler and the costs add to the lesson's view model.

interface Beat {
  story?: string;
  count?: number;
  batch?: number;
  length?: number;
  cheaper?: number;
}

interface Lesson {
  draws: { before: string; tokens: string[]; p: number[]; q: number[]; shown: number };
  costs: { weights: number; request: number; drafting: number; verify: number; drafts: number };
}
