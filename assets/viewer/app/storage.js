// What lives in the browser, such as the settings and the unsent prompt.

/**
 * A value in the browser's storage. If the browser refuses to store it, it lasts as long as the
 * page.
 * @template Value
 */
export class Stored {
  /**
   * @param {string} name
   * @param {Value} initial
   */
  constructor(name, initial) {
    this.key = `dflash2-lens ${name}`;
    this.inMemory = initial;
  }

  /** @returns {Value} */
  get() {
    try {
      return JSON.parse(localStorage.getItem(this.key) ?? "null") ?? this.inMemory;
    } catch {
      return this.inMemory;
    }
  }

  /** @param {Value} value */
  set(value) {
    this.inMemory = value;
    try {
      localStorage.setItem(this.key, JSON.stringify(value));
    } catch {
      // It is still in memory.
    }
  }
}
