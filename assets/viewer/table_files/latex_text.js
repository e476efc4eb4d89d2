// Any text as LaTeX that prints it as it is.

/**
 * What LaTeX would take as a command, print as another sign, or not know.
 * @type {Record<string, string>}
 */
const SIGNS = {
  "\\": String.raw`\textbackslash{}`,
  "{": String.raw`\{`,
  "}": String.raw`\}`,
  $: String.raw`\$`,
  "&": String.raw`\&`,
  "#": String.raw`\#`,
  "%": String.raw`\%`,
  _: String.raw`\_`,
  "^": String.raw`\textasciicircum{}`,
  "~": String.raw`\textasciitilde{}`,
  "`": String.raw`\textasciigrave{}`,
  "<": String.raw`\textless{}`,
  ">": String.raw`\textgreater{}`,
  "|": String.raw`\textbar{}`,
  '"': String.raw`\texttt{\char34}`,
  // At the start of a row, these two would join the line break before them.
  "[": "{[}",
  "*": "{*}",
  "\n": String.raw`$\hookleftarrow$`,
  "↵": String.raw`$\hookleftarrow$`,
  "\t": String.raw`$\rightarrow$`,
  "→": String.raw`$\rightarrow$`,
  "⇥": String.raw`$\rightarrow$`,
  "␍": String.raw`$\leftarrow$`,
  "␣": String.raw`\textvisiblespace{}`,
  "−": "$-$",
  "×": String.raw`$\times$`,
  "≈": String.raw`$\approx$`,
  "±": String.raw`$\pm$`,
  "≤": String.raw`$\leq$`,
  "≥": String.raw`$\geq$`,
  "·": String.raw`$\cdot$`,
  "‹": String.raw`$\langle$`,
  "›": String.raw`$\rangle$`,
  "…": String.raw`\dots{}`,
  "–": String.raw`\textendash{}`,
  "—": String.raw`\textemdash{}`,
  "“": String.raw`\textquotedblleft{}`,
  "”": String.raw`\textquotedblright{}`,
  "‘": String.raw`\textquoteleft{}`,
  "’": String.raw`\textquoteright{}`,
  "\u00a0": "~",
};
/** Printable ASCII, and the letters that every engine has in its usual fonts. */
const KNOWN_TO_ALL = /[ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿĆćČčĞğİıŁłŃńŒœŘřŚśŞşŠšŹ-ž]/;
/** Two of these in a row would print as one other sign. */
const JOINS_ITS_LIKE = /[-',]/;
/** A longer word, such as a hash or a path, may be broken. */
export const LONGEST_WORD = 12;
/** A piece of such a word: up to a separator, or else as much as is never broken. */
const PIECE = new RegExp(`[^_./-]{0,${LONGEST_WORD}}[_./-]+|.{1,${LONGEST_WORD}}`, "gsu");

/** Defines the command that stands for a character which only some engines can print. */
export const UNICODE_COMMAND = [
  "% pdfLaTeX prints the codes of some characters here. For the characters themselves, use XeLaTeX",
  "% or LuaLaTeX with a font that has them.",
  String.raw`\providecommand{\unichr}[2]{\ifdefined\Umathchar#2\else\mbox{[U+#1]}\fi}`,
].join("\n");

/** @param {string} character */
function escapedCharacter(character) {
  if (character in SIGNS) {
    return SIGNS[character];
  }
  if (KNOWN_TO_ALL.test(character)) {
    return character;
  }
  const code = Number(character.codePointAt(0)).toString(16).toUpperCase().padStart(4, "0");
  if (/[\p{C}\p{Z}]/u.test(character)) {
    return `{[U+${code}]}`; // it has no shape
  }
  return String.raw`\unichr{${code}}{${character}}\allowbreak{}`;
}

/** @param {string} word */
function escapedWord(word) {
  const pieces = word.length > LONGEST_WORD ? (word.match(PIECE) ?? []) : [word];
  return pieces.map(escapedPiece).join(String.raw`\allowbreak{}`);
}

/** @param {string} piece */
function escapedPiece(piece) {
  const characters = [...piece];
  const parts = characters.map((character, index) => {
    const escaped = escapedCharacter(character);
    const wouldJoin = character === characters[index - 1] && JOINS_ITS_LIKE.test(character);
    return wouldJoin ? `{\\kern0pt}${escaped}` : escaped;
  });
  return parts.join("");
}

/**
 * Returns a text as LaTeX.
 * @param {string} text
 */
export function latexText(text) {
  const wordsAndSpaces = text.replaceAll("\r\n", "\n").split(/([ \u00a0])/);
  return wordsAndSpaces.map(escapedWord).join("");
}
