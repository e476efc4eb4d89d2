// Words that explain themselves, from the glossary, on hover, focus and touch.

import { el } from "./dom.js";
import GLOSSARY from "./glossary.json" with { type: "json" };

/** @typedef {{ name: string, meaning: string, spellings?: string[] }} Term */

/** @type {Term[]} */
const TERMS = GLOSSARY.flatMap((section) => section.terms);
const BY_NAME = new Map(TERMS.map((entry) => [entry.name, entry]));
const NAME_BY_SPELLING = new Map(
  TERMS.flatMap(({ name, spellings = [] }) => spellings.map((spelling) => [spelling, name])),
);
const LONGEST_FIRST = [...NAME_BY_SPELLING.keys()].sort(
  (first, second) => second.length - first.length,
);
// A quotation is matched too, so that the words of a model or a user in it are passed over.
const QUOTATION_OR_TERM = new RegExp(`(“[^”]*”|\\b(?:${LONGEST_FIRST.join("|")})\\b)`, "i");

const TIP_ID = "lens-meaning";
const TIP_GAP = 6; // pixels, from its word and from the window's edges

/**
 * Returns the attributes that make any element, such as a button, explain a term.
 * @param {string} name The term's name in the glossary.
 */
export function explaining(name) {
  if (!BY_NAME.has(name)) {
    throw new Error(`The glossary has no term “${name}”.`);
  }
  watchForTerms();
  return { "data-term": name };
}

/**
 * Makes a word that explains itself.
 * @param {string} name The term's name in the glossary.
 * @param {string} text
 */
export function term(name, text = name) {
  return el("span", { class: "lens-term", tabindex: 0, ...explaining(name) }, text);
}

/**
 * Returns the parts of a text of ours, in which each term explains itself where it first occurs.
 * @param {string} text
 */
export function explained(text) {
  const marked = new Set();
  return text.split(QUOTATION_OR_TERM).map((part) => {
    const name = NAME_BY_SPELLING.get(part.toLowerCase());
    if (name === undefined || marked.has(name)) {
      return part;
    }
    marked.add(name);
    return term(name, part);
  });
}

/**
 * Makes a button or a chart's label explain the first term in its text, if that has one.
 * @template {Element} Labelled
 * @param {Labelled} node
 */
export function explainingItsTerm(node) {
  const text = node.textContent ?? "";
  const spelt = text
    .split(QUOTATION_OR_TERM)
    .map((part) => NAME_BY_SPELLING.get(part.toLowerCase()));
  const name = spelt.find(Boolean);
  if (name) {
    node.setAttribute("data-term", name);
    node.classList.add("lens-term");
    watchForTerms();
  }
  return node;
}

/** The element whose meaning is shown. @type {Element | null} */
let explainedNow = null;
/** Notices when that element leaves the screen. @type {IntersectionObserver | undefined} */
let sightObserver;

/** Listens for the whole page. The browser adds a listener only once, however often it is asked. */
function watchForTerms() {
  document.addEventListener("pointermove", showOrHide);
  document.addEventListener("pointerdown", showOrHide);
  document.addEventListener("focusin", showOrHide);
  document.addEventListener("keydown", hideOnEscape, { capture: true });
  document.addEventListener("scroll", placeTip, { capture: true });
}

/** @param {Event} event */
function showOrHide({ target }) {
  if (!(target instanceof Element)) {
    return;
  }
  const word = target.closest("[data-term]");
  if (word === explainedNow) {
    return;
  }
  hideTip();
  if (word) {
    showTip(word);
  }
}

/** @param {KeyboardEvent} event */
function hideOnEscape({ key }) {
  if (key === "Escape") {
    hideTip();
  }
}

/** @param {Element} word */
function showTip(word) {
  const meaning = BY_NAME.get(word.getAttribute("data-term") ?? "")?.meaning;
  const tip = el("div", { id: TIP_ID, class: "lens", role: "tooltip", popover: "manual" }, meaning);
  document.body.append(tip);
  tip.showPopover();
  word.setAttribute("aria-describedby", TIP_ID);
  explainedNow = word;
  sightObserver ??= new IntersectionObserver(hideIfOutOfSight);
  sightObserver.observe(word);
  placeTip();
}

/** @param {IntersectionObserverEntry[]} entries */
function hideIfOutOfSight(entries) {
  if (entries.some(({ target, isIntersecting }) => target === explainedNow && !isIntersecting)) {
    hideTip();
  }
}

function hideTip() {
  sightObserver?.disconnect();
  document.getElementById(TIP_ID)?.remove();
  explainedNow?.removeAttribute("aria-describedby");
  explainedNow = null;
}

/** Puts the meaning under its word, or over it where the window ends. */
function placeTip() {
  const tip = document.getElementById(TIP_ID);
  if (!tip || !explainedNow) {
    return;
  }
  const word = explainedNow.getBoundingClientRect();
  const { clientWidth, clientHeight } = document.documentElement;
  const rightmost = clientWidth - tip.offsetWidth - TIP_GAP;
  const fitsBelow = word.bottom + tip.offsetHeight + 2 * TIP_GAP < clientHeight;
  const top = fitsBelow ? word.bottom + TIP_GAP : word.top - tip.offsetHeight - TIP_GAP;
  tip.style.left = `${Math.max(TIP_GAP, Math.min(word.left, rightmost))}px`;
  tip.style.top = `${top}px`;
}
