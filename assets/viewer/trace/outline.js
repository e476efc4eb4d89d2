// Questions about a trace's outline. Nothing here touches the page.

/** @returns {Outline} */
export const emptyOutline = () => ({
  first: 0,
  prefill: "",
  lengths: [],
  causes: [],
  texts: [],
  sources: [],
});

/** `more` replaces the steps from its own first on. @param {Outline} known @param {Outline} more @returns {Outline} */
export function joined(known, more) {
  /** @type {<Item>(a: Item[], b: Item[]) => Item[]} */
  const join = (a, b) => a.slice(0, more.first).concat(b);
  return {
    first: 0,
    prefill: more.prefill,
    lengths: join(known.lengths, more.lengths),
    causes: join(known.causes, more.causes),
    texts: join(known.texts, more.texts),
    sources: join(known.sources, more.sources),
  };
}

/** The steps in which a match of the text begins, in any letter case. @param {Outline} outline @param {string} query */
export function search({ prefill, texts }, query) {
  const steps = texts.map((pieces, index) =>
    ((index ? "" : prefill) + pieces.join("")).toLowerCase(),
  );
  const [whole, wanted] = [steps.join(""), query.toLowerCase()];
  let [end, at] = [0, whole.indexOf(wanted)];
  return steps.flatMap((text, index) => {
    end += text.length;
    if (at < 0 || at >= end) return [];
    at = whole.indexOf(wanted, end);
    return index;
  });
}

/** Where an arrow leads: through `only` these steps and round again, if given. @param {number} index @param {number} by @param {number[]} [only] */
export function neighbour(index, by, only) {
  if (!only) return index + by;
  const next =
    by > 0 ? only.find((other) => other > index) : only.findLast((other) => other < index);
  return next ?? only.at(by > 0 ? 0 : -1) ?? index;
}
