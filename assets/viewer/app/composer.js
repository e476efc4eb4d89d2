// The prompt box, and the conversation that it goes on from.

import { button, PRIMARY } from "../common/controls.js";
import { box, el, fill, remark } from "../common/dom.js";
import { counted } from "../common/numbers.js";
import { messageList } from "../trace/heading.js";
import { Stored } from "./storage.js";

/** @import { Context } from "./context.js" */
/** @import { SettingsPanel } from "./settings.js" */

/** @typedef {{ text: string, earlier: Message[], tools?: object[] }} UnsentPrompt */

const NOT_FETCHED =
  "The target is not on this computer yet. The first Run downloads it, which needs a network. " +
  "Everything recorded works without it.";
// So many characters are quoted.
const QUOTED_QUESTION_LENGTH = 120;
const QUOTED_SYSTEM_LENGTH = 80;
/** The text area's top and bottom borders together, in pixels. */
const BORDERS = 2;

/**
 * Returns what the empty prompt box invites.
 * @param {Message[]} turns The conversation so far, without its system prompt.
 */
function placeholderAfter(turns) {
  if (!turns.length) {
    return "Type a prompt";
  }
  const endsWithResult = turns.at(-1)?.role === "tool";
  return endsWithResult ? "Run to go on from the tool's result" : "Type the next message";
}

export class Composer {
  /** @type {Stored<UnsentPrompt>} */
  store = new Stored("prompt", { text: "", earlier: [] });
  earlier = this.store.get().earlier;
  tools = this.store.get().tools ?? [];
  isSending = false;

  input = el("textarea", { rows: 1, "aria-label": "Prompt", oninput: () => this.keep() });
  conversation = box("conversation");
  hint = box("notices hint");
  runButton = button("Run", () => this.send(), { class: PRIMARY });

  /**
   * @param {Context} app
   * @param {SettingsPanel} settings
   */
  constructor(app, settings) {
    this.app = app;
    this.settings = settings;
    this.stopButton = button("Stop", () => app.jobs.stop(), { id: "lens-stop" });
    this.node = box(
      "composer",
      this.conversation,
      box("row", this.input, this.runButton, this.stopButton),
      this.hint,
    );
    this.input.value = this.store.get().text;
    this.input.onkeydown = (event) => this.handleKey(event);
    app.jobs.listeners.push(() => this.showJob());
    settings.listeners.push(() => this.showConversation());
    this.showJob();
    this.showConversation();
  }

  /**
   * Runs the prompt on Enter, and leaves the box on Escape.
   * @param {KeyboardEvent} event
   */
  handleKey(event) {
    if (event.key === "Escape") {
      this.input.blur();
    } else if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
      event.preventDefault();
      if (!event.repeat) {
        this.send();
      }
    }
  }

  /** Starts the run of what is in the box. */
  async send() {
    if (this.isSending) {
      return;
    }
    this.isSending = true;
    await this.app.jobs.start("run", {
      text: this.input.value,
      earlier: this.earlier,
      tools: this.tools,
      settings: this.settings.values,
    });
    this.isSending = false;
  }

  /**
   * Puts a prompt into the box, with the conversation that it goes on from.
   * @param {UnsentPrompt} prompt
   */
  set({ text, earlier, tools = [] }) {
    this.input.value = text;
    this.earlier = earlier;
    this.tools = tools;
    this.keep();
    this.showConversation();
    this.input.focus();
  }

  /** Forgets the earlier messages and the tools, and keeps the text. */
  startAfresh() {
    this.set({ text: this.input.value, earlier: [] });
  }

  /** Stores the prompt in the browser, and fits the box to it. */
  keep() {
    this.store.set({ text: this.input.value, earlier: this.earlier, tools: this.tools });
    this.fit();
  }

  /** Makes the box as high as its text. */
  fit() {
    this.input.style.height = "";
    if (this.input.scrollHeight) {
      this.input.style.height = `${this.input.scrollHeight + BORDERS}px`;
    }
  }

  /** Shows whether there is a job to stop. A truly disabled button would lose the focus. */
  showJob() {
    this.stopButton.ariaDisabled = String(!this.app.jobs.isBusy);
  }

  /**
   * Says so if the target has still to be downloaded.
   * @param {boolean} isFetched
   */
  showFetched(isFetched) {
    fill(this.hint, isFetched ? null : el("p", {}, NOT_FETCHED));
  }

  /** Shows, over the box, what will be sent with its text. */
  showConversation() {
    const turns = this.earlier.filter(({ role }) => role !== "system");
    this.input.placeholder = placeholderAfter(turns);
    if (turns.length) {
      fill(this.conversation, this.followUpRow(turns), this.systemPromptRow());
    } else {
      fill(this.conversation, this.toolsRow());
    }
  }

  /** Makes the row that says that tools are sent, or null if none are. */
  toolsRow() {
    if (!this.tools.length) {
      return null;
    }
    return box(
      "row",
      el("span", {}, `With ${counted(this.tools.length, "tool")}`),
      button("Leave them out", () => this.startAfresh()),
    );
  }

  /**
   * Makes the row that holds the conversation so far.
   * @param {Message[]} turns
   */
  followUpRow(turns) {
    const question = turns.findLast(({ role }) => role === "user")?.content ?? "";
    const quote = question.slice(0, QUOTED_QUESTION_LENGTH);
    const summary = el(
      "summary",
      {},
      `Following up “${quote}”, after ${counted(turns.length, "message")}`,
      this.tools.length > 0 && `, with ${counted(this.tools.length, "tool")}`,
    );
    return box(
      "row",
      el("details", {}, summary, messageList(turns)),
      button("New conversation", () => this.startAfresh()),
    );
  }

  /** Makes the row that warns of another system prompt in Settings, or null if it is the same. */
  systemPromptRow() {
    const system = this.earlier.find(({ role }) => role === "system")?.content ?? "";
    const inSettings = this.settings.values.system;
    if (system.trim() === String(inSettings).trim()) {
      return null;
    }
    const restore = () => this.settings.set({ system });
    if (!system) {
      const warning = "It had no system prompt. The one now in Settings is added.";
      return box("row", remark(warning), button("Leave it out", restore));
    }
    const warning =
      `It had the system prompt “${system.slice(0, QUOTED_SYSTEM_LENGTH)}”. ` +
      `Settings now has ${inSettings ? "another" : "none"}, and that counts.`;
    return box("row", remark(warning), button("Keep its system prompt", restore));
  }
}
