// What stands above an answer: its figures, its notices and its conversation.

import { box, el, fill, remark } from "../common/dom.js";
import { counted, fixed } from "../common/numbers.js";
import { term } from "../common/terms.js";

/**
 * The glossary's name for a headline figure, by the words after it.
 * @type {Record<string, string>}
 */
const FIGURE_TERMS = {
  "tokens a step": "acceptance length",
  "of drafts accepted": "acceptance rate",
  steps: "step",
};

/**
 * Returns a message as lines of text: its reasoning, its content and its tool calls.
 * @param {Message} message
 */
function messageText({ content, reasoning_content: reasoning, tool_calls: calls = [] }) {
  const lines = [];
  if (reasoning) {
    lines.push(`Thinks: ${reasoning}`);
  }
  if (content) {
    lines.push(content);
  }
  for (const call of calls) {
    lines.push(`Calls ${call.function?.name} with ${JSON.stringify(call.function?.arguments)}`);
  }
  return lines.join("\n");
}

/**
 * Makes the list of a conversation's messages, each under its role.
 * @param {Message[]} messages
 */
export function messageList(messages) {
  const turns = messages.map((message) => [
    el("dt", {}, message.role),
    el("dd", {}, messageText(message)),
  ]);
  return el("dl", { class: "lens-turns" }, turns);
}

/**
 * Makes the fold that holds the messages before a prompt, or null if there are none.
 * @param {Message[]} messages
 */
function earlierMessages(messages) {
  const hasSystem = messages.some(({ role }) => role === "system");
  const otherCount = messages.length - Number(hasSystem);
  const contents = [];
  if (hasSystem) {
    contents.push("A system prompt");
  }
  if (otherCount > 0) {
    contents.push(counted(otherCount, "earlier message"));
  }
  if (!contents.length) {
    return null;
  }
  return el("details", {}, el("summary", {}, contents.join(" and ")), messageList(messages));
}

/**
 * Makes the sentence on what the transition scores are worth, or null if that is not known.
 * @param {Head} head
 */
function selectorSentence({ selectorGain, pairScorer }) {
  if (selectorGain == null) {
    return null;
  }
  const size = fixed(Math.abs(selectorGain));
  const verb = selectorGain < 0 && Number(size) > 0 ? "costs" : "adds";
  return el(
    "span",
    { class: "lens-selector-gain" },
    "The ",
    term(pairScorer),
    ` ${verb} `,
    term("in hindsight", `about ${size}`),
    " tokens a step",
  );
}

/** Makes the line for a prompt. A click or Enter shows all of it, or only its start again. */
export function foldedPrompt() {
  const title = "Click to show all of the prompt";
  const node = el("p", { class: "lens-asked", tabindex: 0, title });
  node.onclick = () => node.classList.toggle("lens-unfolded");
  node.onkeydown = ({ key }) => {
    if (key === "Enter") {
      node.classList.toggle("lens-unfolded");
    }
  };
  return node;
}

export class Heading {
  figures = box("figures");
  about = el("span", { class: "lens-about" });
  example = el("span", { class: "lens-example" });
  /** Holds the page's own buttons. */
  actions = box("actions");
  /** Holds the page's way through a set. */
  pager = box("pager");
  /** Holds the doctor's verdict, on a page that has one. */
  judgement = el("div", { class: "lens-headline-verdict", hidden: "" });
  notices = box("notices");
  earlier = box("earlier");
  prompt = foldedPrompt();
  node = box(
    "heading",
    box("row summary", this.figures, this.actions),
    this.judgement,
    remark(this.about, this.example),
    this.notices,
    box("row question", el("h4", {}, "Prompt"), this.prompt, this.earlier, this.pager),
  );

  /**
   * Shows the heading of another trace.
   * @param {Head} head
   * @param {string | null} [exampleNote] What to notice, if it is an example.
   */
  load(head, exampleNote) {
    this.showFigures(head);
    fill(this.example, exampleNote);
    fill(this.about, head.about);
    fill(this.prompt, head.prompt);
    this.prompt.classList.remove("lens-unfolded");
    fill(this.earlier, earlierMessages(head.earlier));
    fill(
      this.notices,
      head.notices.map((notice) => el("p", {}, notice)),
    );
  }

  /** @param {Head} head */
  showFigures(head) {
    const figures = head.figures.map(([value, name]) => {
      const meaning = FIGURE_TERMS[name];
      return el("span", {}, el("b", {}, value), " ", meaning ? term(meaning, name) : name);
    });
    fill(this.figures, figures, selectorSentence(head));
  }
}
