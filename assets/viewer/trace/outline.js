// Questions about a trace's outline. Nothing here touches the page.

/** @returns {Outline} */
export function emptyOutline() {
  return { first: 0, prefill: "", lengths: [], causes: [], texts: [], sources: [] };
}

/**
 * Returns an outline with more steps, which replace any known ones from their own first on.
 * @param {Outline} known
 * @param {Outline} more
 * @returns {Outline}
 */
export function joined(known, more) {
  return {
    first: 0,
    prefill: more.prefill,
    lengths: known.lengths.slice(0, more.first).concat(more.lengths),
    causes: known.causes.slice(0, more.first).concat(more.causes),
    texts: known.texts.slice(0, more.first).concat(more.texts),
    sources: known.sources.slice(0, more.first).concat(more.sources),
  };
}

/**
 * Returns the outline of an answer's first steps.
 * @param {Outline} outline
 * @param {number} count
 */
export function firstSteps(outline, count) {
  return joined(outline, { ...emptyOutline(), first: count, prefill: outline.prefill });
}

/**
 * Returns the steps in which a match of the query begins, in any letter case.
 * @param {Outline} outline
 * @param {string} query
 */
export function search({ prefill, texts }, query) {
  const stepTexts = texts.map((tokens, index) => {
    const before = index === 0 ? prefill : "";
    return (before + tokens.join("")).toLowerCase();
  });
  const answer = stepTexts.join("");
  const wanted = query.toLowerCase();
  const steps = [];
  let stepEnd = 0;
  let matchStart = answer.indexOf(wanted);
  for (const [index, text] of stepTexts.entries()) {
    stepEnd += text.length;
    if (matchStart >= 0 && matchStart < stepEnd) {
      steps.push(index);
      matchStart = answer.indexOf(wanted, stepEnd);
    }
  }
  return steps;
}

/**
 * Returns the step that an arrow leads to.
 * @param {number} index
 * @param {number} by
 * @param {number[]} [onlySteps] If given, it goes through these alone, and round again at the end.
 */
export function neighbour(index, by, onlySteps) {
  if (!onlySteps) {
    return index + by;
  }
  if (by > 0) {
    return onlySteps.find((step) => step > index) ?? onlySteps.at(0) ?? index;
  }
  return onlySteps.findLast((step) => step < index) ?? onlySteps.at(-1) ?? index;
}

/**
 * Returns the next step whose drafts can be guessed, or the number of steps if there is none. It
 * passes over steps without drafts, and over those that the answer to this one has told already:
 * a replay's step can reach past the next anchor.
 * @param {Outline} outline
 * @param {number} from The step that was guessed last, or -1 before the first.
 */
export function nextRound({ causes, lengths, texts }, from) {
  let tokensTold = from in lengths ? lengths[from] - texts[from].length : 0;
  let index = from + 1;
  while (index < causes.length && (tokensTold > 0 || causes[index] === "plain")) {
    tokensTold -= texts[index].length;
    index += 1;
  }
  return index;
}
