import js from "@eslint/js";
import globals from "globals";

/** Names that do not say what a thing is. A key of the app's JSON may still be read as one. */
const VAGUE_NAMES = ["found", "it", "mine", "one", "own", "said", "thing", "tmp"];
/** Coordinates, the two distributions, and an argument that is not used. */
const SHORT_NAMES = ["x", "y", "p", "q", "_"];

/** These keep the code plain. Its layout is left to Prettier. */
const PLAIN_RULES = {
  complexity: ["error", 15],
  curly: "error",
  eqeqeq: ["error", "smart"],
  "id-denylist": ["error", ...VAGUE_NAMES],
  "id-length": ["error", { min: 2, exceptions: SHORT_NAMES, properties: "never" }],
  "max-depth": ["error", 4],
  "max-len": ["error", { code: 100 }], // Prettier breaks no comments and no strings
  "max-lines-per-function": ["error", { max: 50, skipBlankLines: true, skipComments: true }],
  "no-multi-assign": "error",
  "no-nested-ternary": "error",
  "no-sequences": ["error", { allowInParentheses: false }],
  "no-unused-expressions": "error",
  "no-var": "error",
  "no-void": "error",
  "one-var": ["error", "never"],
  "prefer-const": "error",
  "no-restricted-syntax": [
    "error",
    {
      selector: ":not(ExpressionStatement, ForStatement) > AssignmentExpression",
      message: "Give an assignment a statement of its own.",
    },
    {
      selector: ":not(ExpressionStatement, ForStatement) > UpdateExpression",
      message: "Give ++ or -- a statement of its own.",
    },
    {
      selector: "VariableDeclarator[id.type='ArrayPattern'][init.type='ArrayExpression']",
      message: "Declare one variable a line.",
    },
    {
      selector: "SpreadElement > LogicalExpression[operator='&&']",
      message: "Add what is conditional with an if.",
    },
  ],
};

export default [
  js.configs.recommended,
  { rules: PLAIN_RULES },
  {
    files: ["assets/viewer/**"],
    languageOptions: { globals: { ...globals.browser, Plotly: "readonly" } },
  },
  { files: ["tests/**"], languageOptions: { globals: globals.node } },
];
