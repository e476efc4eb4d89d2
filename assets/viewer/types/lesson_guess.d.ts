// What the exercise adds to the lesson's view model.

interface Beat {
  round?: number;
}

interface Lesson {
  rounds: {
    question: string;
    before: string;
    /** The anchor's piece of the text, with any space before it. */
    anchor: string;
    drafts: string[];
    accepted: number;
    wanted: string;
  }[];
}
