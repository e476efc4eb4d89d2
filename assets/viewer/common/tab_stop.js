// A long list as one stop of the Tab key. The arrow keys move within it.

const CONTROLS = "a[href], button";

/**
 * Returns the index that a key leads to, or undefined if the key does not move within a list.
 * @param {string} key
 * @param {number} index
 * @param {number} count
 */
function indexAfter(key, index, count) {
  /** @type {Record<string, number>} */
  const moves = {
    ArrowUp: Math.max(index - 1, 0),
    ArrowDown: Math.min(index + 1, count - 1),
    Home: 0,
    End: count - 1,
  };
  return moves[key];
}

/**
 * Makes the items of a list share one Tab stop: the item that last had the focus, or else the
 * current one, or else the first. The buttons in an item are stops only while that item is.
 * @param {HTMLElement} list
 * @param {string} selector Finds the items.
 * @returns {() => void} To be called when the list has been given new items.
 */
export function oneTabStop(list, selector) {
  const findItems = () => /** @type {HTMLElement[]} */ ([...list.querySelectorAll(selector)]);
  // After a click the keys stay the page's own, such as Home for the viewer's first step.
  let cameByKeyboard = false;

  function placeStop() {
    const items = findItems();
    const stop =
      items.find((item) => item.contains(document.activeElement)) ??
      items.find((item) => item.ariaCurrent) ??
      items[0];
    for (const item of items) {
      for (const control of [item, ...item.querySelectorAll(CONTROLS)]) {
        control.setAttribute("tabindex", item === stop ? "0" : "-1");
      }
    }
  }

  list.addEventListener("focusin", ({ target }) => {
    cameByKeyboard = /** @type {Element} */ (target).matches(":focus-visible");
    placeStop();
  });
  list.addEventListener("keydown", (event) => {
    const items = findItems();
    const index = items.findIndex((item) => item.contains(document.activeElement));
    const next = indexAfter(event.key, index, items.length);
    if (cameByKeyboard && index >= 0 && next !== undefined) {
      event.preventDefault();
      event.stopPropagation();
      items[next].focus();
    }
  });
  placeStop();
  return placeStop;
}
