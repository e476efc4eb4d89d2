// A trace's steps, fetched a page at a time and kept for a while.

const KEPT_PAGES = 48;

export class Steps {
  /** @type {Map<number, Page>} */ pages = new Map();
  /** @type {Map<number, Promise<void>>} */ pending = new Map();

  /** @param {number} size Steps a page. @param {(number: number) => Promise<Page>} fetch @param {Page[]} known */
  constructor(size, fetch, known) {
    this.size = size;
    this.fetch = fetch;
    for (const page of known) this.pages.set(page.first / size, page);
  }

  /** @param {WholeTrace} trace */
  static of({ head, pages }) {
    return new Steps(head.pageSteps, async (number) => pages[number], pages);
  }

  /** Null until its page is here. @param {number} index @returns {ShownStep | null} */
  at(index) {
    const [page, place] = [this.pages.get(Math.floor(index / this.size)), index % this.size];
    return page?.steps[place]
      ? { step: page.steps[place], note: page.notes[place], labels: page.labels }
      : null;
  }

  /** @param {number} index */
  async load(index) {
    const number = Math.floor(index / this.size);
    await this.pending.get(number)?.catch(() => {}); // of a growing trace, it may end before this step
    if (this.at(index)) return;
    const request = this.pending.get(number) ?? this.request(number);
    this.pending.set(number, request);
    await request;
  }

  /** @param {number} number */
  async request(number) {
    try {
      const page = await this.fetch(number);
      this.pages.delete(number);
      this.pages.set(number, page);
      for (const old of [...this.pages.keys()].slice(0, -KEPT_PAGES)) this.pages.delete(old);
    } finally {
      this.pending.delete(number);
    }
  }
}
