// Fetching what a view shows.

/** Keeps a view from asking again for what it shows, and from showing a late answer. */
export class Loader {
  /** Names what is shown or on its way. It is empty if that has to be asked for again. */
  key = "";
  requestCount = 0;

  /**
   * Fetches an answer and draws it, unless it is shown already or a later request overtakes it.
   * @template Answer
   * @param {string} key
   * @param {boolean} isStale Asks again even if the key is the same.
   * @param {() => Promise<Answer>} fetchAnswer
   * @param {(answer: Answer) => unknown} draw
   */
  async load(key, isStale, fetchAnswer, draw) {
    if (key === this.key && !isStale) {
      return;
    }
    this.key = key;
    this.requestCount += 1;
    const request = this.requestCount;
    try {
      const answer = await fetchAnswer();
      if (request === this.requestCount) {
        await draw(answer);
      }
    } catch (error) {
      if (request === this.requestCount) {
        this.forget();
        throw error;
      }
    }
  }

  /** Has the next `load` ask again. */
  forget() {
    this.key = "";
  }

  /** Has the next `load` ask again, and drops any answer that is on its way. */
  cancel() {
    this.forget();
    this.requestCount += 1;
  }
}
