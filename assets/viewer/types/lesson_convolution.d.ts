// What the convolution's chapter adds to the lesson's view model.

/** One channel of one slot. `mixed` is the sum of the two values, each times its weight. */
interface MixedChannel {
  number: number;
  own_value: number;
  own_weight: number;
  neighbour_value: number;
  neighbour_weight: number;
  mixed: number;
}

/** One pass of the drafter, with its convolution on or off. */
interface ConvolutionPass {
  /** Each slot's two likeliest tokens, before the selector. */
  guesses: { token: string; p: number }[][];
  /** How many of the likeliest are right, from the left. */
  right: number;
  /** The slots that repeat their neighbour's token, and those whose wanted token is left out. */
  repeats: number[];
  skips: number[];
  /** The first channels of the anchor's hidden state, and of each slot's. */
  states: number[][];
  channels: MixedChannel[];
}

interface ConvolutionStep {
  before: string;
  anchor: string;
  wanted: string[];
  /** The slot that the words are about. */
  slot: number;
  on: ConvolutionPass;
  off: ConvolutionPass;
}

/** What was measured over one set of prompts. `repeats` is a share of slots. */
interface ConvolutionSet {
  name: string;
  /** In tokens a step, with its 95% interval. */
  gain: number;
  gainInterval: number[];
  on: { length: number; repeats: number };
  off: { length: number; repeats: number };
}

interface Convolution {
  /** How many a hidden state has. */
  channels: number;
  /** The drafter's layer that the states and channels are from. */
  layer: number;
  /** A repeat that the convolution prevents, and one that it leaves to the selector. */
  mended: ConvolutionStep;
  unmended: ConvolutionStep;
  sets: ConvolutionSet[];
}

interface Lesson {
  convolution: Convolution;
}

interface Beat {
  convolution?: "on" | "off";
  /** How many beats on, or back, the switch turns. With none, the beat has no switch. */
  switchTurns?: number;
}
