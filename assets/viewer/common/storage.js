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
   * @param {"localStorage" | "sessionStorage"} area The first is shared by all tabs and lasts. The
   *   second is one tab's own, and ends with it.
   */
  constructor(name, initial, area = "localStorage") {
    this.key = `dflash2-lens ${name}`;
    this.inMemory = initial;
    this.area = area;
  }

  /** @returns {Value} */
  get() {
    try {
      return JSON.parse(window[this.area].getItem(this.key) ?? "null") ?? this.inMemory;
    } catch {
      return this.inMemory;
    }
  }

  /** @param {Value} value */
  set(value) {
    this.inMemory = value;
    try {
      window[this.area].setItem(this.key, JSON.stringify(value));
    } catch {
      // It is still in memory.
    }
  }

  /**
   * Calls a listener whenever another tab changes the value.
   * @param {() => void} listener
   */
  watch(listener) {
    addEventListener("storage", ({ key }) => {
      if (key === this.key) {
        listener();
      }
    });
  }
}
