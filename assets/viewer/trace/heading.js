// What stands above an answer: its figures, its notices and its conversation.

import { button } from "../common/controls.js";
import { box, el, fill } from "../common/dom.js";
import { counted, withMinusSigns } from "../common/numbers.js";
import { legend } from "./answer.js";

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

export class Heading {
  figures = box("figures");
  about = box("about");
  /** Holds the page's own buttons. */
  actions = box("actions");
  /** Holds the page's way through a set. */
  pager = box("pager");
  verdict = el("button", { type: "button", class: "lens-verdict" });
  warnings = el("span");
  judgement = el("div", { class: "lens-judgement", hidden: "" }, this.verdict, this.warnings);
  notices = box("notices");
  earlier = box("earlier");
  prompt = el("p", { class: "lens-asked", tabindex: 0, title: "Click to show all of the prompt" });
  node = box(
    "heading",
    box("row summary", this.figures, this.about, this.actions),
    this.judgement,
    this.notices,
    this.earlier,
    box("row", this.pager, this.prompt, legend()),
  );

  constructor() {
    this.prompt.onclick = () => this.togglePrompt();
    this.prompt.onkeydown = ({ key }) => {
      if (key === "Enter") {
        this.togglePrompt();
      }
    };
  }

  /** Shows all of the prompt, or only its start. */
  togglePrompt() {
    this.prompt.classList.toggle("lens-unfolded");
  }

  /**
   * Shows the heading of another trace.
   * @param {Head} head
   * @param {string | null} [exampleNote] What to notice, if it is an example.
   */
  load(head, exampleNote) {
    this.showFigures(head);
    fill(this.warnings);
    fill(this.about, head.about);
    fill(this.prompt, head.prompt);
    this.prompt.classList.remove("lens-unfolded");
    fill(this.earlier, earlierMessages(head.earlier));
    fill(
      this.notices,
      head.notices.map((notice) => el("p", {}, notice)),
      exampleNote && el("p", { class: "lens-example" }, exampleNote),
    );
  }

  /** @param {Head} head */
  showFigures(head) {
    const figures = head.figures.map(([value, name]) =>
      el("span", {}, el("b", {}, withMinusSigns(value)), ` ${name}`),
    );
    fill(this.figures, figures);
  }

  /**
   * Shows how many warnings the doctor has, as a button, unless there are none.
   * @param {number} count
   * @param {() => void} onClick
   */
  showWarnings(count, onClick) {
    const text = counted(count, "warning");
    fill(this.warnings, count > 0 && button(text, onClick, { class: "lens-warnings" }));
  }
}
