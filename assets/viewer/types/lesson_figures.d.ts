// What the sampler and the costs add to the lesson's view model.

/** Tokens a step, the milliseconds to verify one draft, and the requests at once. */
interface CostSliders {
  length: number;
  verify: number;
  batch: number;
}

interface Beat {
  sliders?: CostSliders;
  /** The slider that this press is about. */
  moved?: string;
}

interface Lesson {
  /** `p` and `q` have one more entry than `tokens`, for all other tokens. */
  draws: { before: string; tokens: string[]; p: number[]; q: number[] };
  /** The cost model's four times in milliseconds, and the drafts in a step. */
  costs: {
    weights: number;
    request: number;
    drafting: number;
    verify: number;
    drafts: number;
    /** The speed-ups that it was fitted to. */
    published: { sliders: CostSliders; speed: number }[];
  };
}
