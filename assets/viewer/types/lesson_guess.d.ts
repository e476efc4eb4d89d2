// What the exercise adds to the lesson's view model.

interface Beat {
  round?: number;
}

interface Lesson {
  rounds: {
    question: string;
    before: string;
    drafts: string[];
    accepted: number;
    wanted: string;
  }[];
}
