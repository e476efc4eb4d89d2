// What stands above an answer: its figures, its notices and its conversation.

import { box, button, el, fill } from "../common/dom.js";
import { counted, signed } from "../common/numbers.js";
import { legend } from "./answer.js";

/** @param {Message} message */
function said({ content, reasoning_content: thought, tool_calls: calls = [] }) {
  const called = calls.map(
    (call) => `Calls ${call.function?.name} with ${JSON.stringify(call.function?.arguments)}`,
  );
  return [thought && `Thinks: ${thought}`, content, ...called].filter(Boolean).join("\n");
}

/** @param {Message[]} messages */
export const turns = (messages) =>
  el(
    "dl",
    { class: "lens-turns" },
    messages.map((message) => [el("dt", {}, message.role), el("dd", {}, said(message))]),
  );

export class Heading {
  figures = box("figures");
  badge = el("span");
  about = box("about");
  /** For the page's own buttons, and for its way through a set. */
  actions = box("actions");
  pager = box("pager");
  verdict = el("button", { type: "button", class: "lens-verdict" });
  judgement = el("div", { class: "lens-judgement", hidden: "" }, this.verdict, this.badge);
  notices = box("notices");
  earlier = box("earlier");
  asked = el("p", { class: "lens-asked", tabindex: 0, title: "Click to show all of the prompt" });
  node = box(
    "heading",
    box("row summary", this.figures, this.about, this.actions),
    this.judgement,
    this.notices,
    this.earlier,
    box("row", this.pager, this.asked, legend()),
  );

  constructor() {
    const toggle = () => this.asked.classList.toggle("lens-unfolded");
    this.asked.onclick = toggle;
    this.asked.onkeydown = ({ key }) => void (key === "Enter" && toggle());
  }

  /** @param {Head} head @param {string | null} [note] */
  load(head, note) {
    this.update(head);
    fill(this.badge);
    fill(this.about, head.about);
    fill(this.asked, head.prompt);
    this.asked.classList.remove("lens-unfolded");
    const system = head.earlier.some(({ role }) => role === "system");
    const before = head.earlier.length - Number(system);
    const title = [system && "A system prompt", before > 0 && counted(before, "earlier message")]
      .filter(Boolean)
      .join(" and ");
    fill(this.earlier, title && el("details", {}, el("summary", {}, title), turns(head.earlier)));
    fill(
      this.notices,
      head.notices.map((notice) => el("p", {}, notice)),
      note && el("p", { class: "lens-example" }, note),
    );
  }

  /** @param {Head} head */
  update(head) {
    fill(
      this.figures,
      head.figures.map(([value, name]) => el("span", {}, el("b", {}, signed(value)), ` ${name}`)),
    );
  }

  /** @param {number} count @param {() => void} show */
  warn(count, show) {
    fill(
      this.badge,
      count > 0 && button(counted(count, "warning"), show, { class: "lens-warnings" }),
    );
  }
}
