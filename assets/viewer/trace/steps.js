// A trace's steps, fetched a page at a time and kept for a while.

import { clamp } from "../common/numbers.js";
import { neighbour } from "./outline.js";

const KEPT_PAGES = 48;

export class Steps {
  /**
   * The pages that are here, by number, from the one that came first to the newest.
   * @type {Map<number, Page>}
   */
  pages = new Map();
  /** @type {Map<number, Promise<void>>} */
  requests = new Map();

  /**
   * @param {number} pageSize How many steps a page has.
   * @param {(number: number) => Promise<Page>} fetchPage
   * @param {Page[]} knownPages
   */
  constructor(pageSize, fetchPage, knownPages) {
    this.pageSize = pageSize;
    this.fetchPage = fetchPage;
    for (const page of knownPages) {
      this.pages.set(page.first / pageSize, page);
    }
  }

  /**
   * Returns the steps of a trace that has all its pages with it.
   * @param {WholeTrace} trace
   */
  static of({ head, pages }) {
    return new Steps(head.pageSteps, async (number) => pages[number], pages);
  }

  /**
   * Returns a step, or null until its page is here.
   * @param {number} index
   * @returns {ShownStep | null}
   */
  at(index) {
    const page = this.pages.get(Math.floor(index / this.pageSize));
    const place = index % this.pageSize;
    if (!page?.steps[place]) {
      return null;
    }
    return { step: page.steps[place], note: page.notes[place], labels: page.labels };
  }

  /**
   * Fetches a step's page, unless the step is here already.
   * @param {number} index
   */
  async load(index) {
    const number = Math.floor(index / this.pageSize);
    // A page that is on its way may fail or, while a trace grows, end before this step.
    await this.requests.get(number)?.catch(() => {});
    if (this.at(index)) {
      return;
    }
    const request = this.requests.get(number) ?? this.request(number);
    this.requests.set(number, request);
    await request;
  }

  /**
   * Fetches the steps that the arrows lead to next.
   * @param {number} from The step on screen.
   * @param {number} stepCount
   * @param {number[]} [onlySteps] Those that the arrows go through, if not all.
   */
  prefetch(from, stepCount, onlySteps) {
    for (const direction of [1, -1]) {
      const index = neighbour(from, direction * this.pageSize, onlySteps);
      // A failure does no harm: the step is asked for again when it is needed.
      this.load(clamp(index, 0, stepCount - 1)).catch(() => {});
    }
  }

  /**
   * Fetches a page and keeps it, in place of the oldest if there are too many.
   * @param {number} number
   */
  async request(number) {
    try {
      const page = await this.fetchPage(number);
      this.pages.delete(number); // so that it counts as the newest
      this.pages.set(number, page);
      for (const oldNumber of [...this.pages.keys()].slice(0, -KEPT_PAGES)) {
        this.pages.delete(oldNumber);
      }
    } finally {
      this.requests.delete(number);
    }
  }
}
