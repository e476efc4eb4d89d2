// What lives in the browser: the settings and the unsent prompt.

/**
 * A browser may refuse to store anything. The value then lasts as long as the page.
 * @template Value @param {string} name @param {Value} initial
 */
export function stored(name, initial) {
  const key = `dflash2-lens ${name}`;
  let value = initial;
  return {
    /** @returns {Value} */
    get() {
      try {
        return JSON.parse(localStorage.getItem(key) ?? "null") ?? value;
      } catch {
        return value;
      }
    },
    /** @param {Value} changed */
    set(changed) {
      value = changed;
      try {
        localStorage.setItem(key, JSON.stringify(changed));
      } catch {
        // `value` has it.
      }
    },
  };
}
