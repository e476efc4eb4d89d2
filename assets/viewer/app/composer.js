// The row in which a prompt is typed and run, alone or as the next message of a conversation.

import { button, closeWhenLeft, PRIMARY } from "../common/controls.js";
import { box, el, fill, remark } from "../common/dom.js";
import { counted } from "../common/numbers.js";
import { messageList } from "../trace/heading.js";
import { Conversation, withAnswer } from "./conversation.js";
import { PromptBox } from "./prompt_box.js";

/** @import { Context } from "./context.js" */
/** @import { SettingsPanel } from "./settings.js" */

const NOT_FETCHED =
  "The model is not on this computer yet, so the first Run downloads it. " +
  "The recorded runs work without it.";
const NO_CONVERSATION =
  "This prompt was sent as raw text, with no chat template, so it cannot be followed up.";
// So many characters are quoted.
const QUOTED_QUESTION_LENGTH = 60;
const QUOTED_SYSTEM_LENGTH = 80;

export class Composer {
  isSending = false;

  promptBox = new PromptBox(
    () => this.takeTyping(),
    () => this.send(),
  );
  threadTitle = el("summary", { class: "lens-button" });
  threadMessages = el("div", { tabindex: -1 });
  /** The messages that are sent before the typed one. */
  thread = el(
    "details",
    { class: "lens-menu lens-conversation" },
    this.threadTitle,
    this.threadMessages,
  );
  restartButton = button("New conversation", () => this.goOnFrom([], []));
  threadGroup = box("group thread", this.thread, this.restartButton);
  runButton = button("Run", () => this.send(), { class: PRIMARY });
  systemNotice = box("notices system-notice");
  hint = box("notices hint");

  /**
   * @param {Context} app
   * @param {SettingsPanel} settings
   */
  constructor(app, settings) {
    this.app = app;
    this.settings = settings;
    this.conversation = new Conversation(app.server, (unanswered) => this.takeChange(unanswered));
    const row = box("row", this.threadGroup, this.promptBox.node, this.runButton);
    this.node = box("composer", row, this.systemNotice, this.hint);
    this.promptBox.text = this.conversation.state.text;
    closeWhenLeft(this.thread);
    app.jobs.listeners.push((hasEnded) => {
      if (hasEnded) {
        this.catchUp();
      }
    });
    settings.listeners.push(() => this.showConversation());
    addEventListener("focus", () => this.catchUp());
    this.showConversation();
    this.catchUp();
  }

  catchUp() {
    return this.app.attempt(() => this.conversation.catchUp());
  }

  takeTyping() {
    this.conversation.update({ text: this.promptBox.text });
    this.app.status.clear();
  }

  /** @param {string} text */
  setText(text) {
    this.promptBox.text = text;
    this.conversation.update({ text });
  }

  /**
   * Shows the conversation as it now is.
   * @param {string} unanswered A message to put back into the box, before what is there.
   */
  takeChange(unanswered) {
    if (unanswered) {
      this.setText([unanswered, this.promptBox.text].filter(Boolean).join("\n"));
    }
    this.showConversation();
  }

  /** Starts the run of what is in the box. */
  async send() {
    if (this.isSending) {
      return;
    }
    this.isSending = true;
    this.promptBox.unfold(false);
    await this.app.attempt(() => this.startRun());
    this.isSending = false;
  }

  async startRun() {
    const { conversation } = this;
    const { jobs } = this.app;
    await jobs.stopRequest;
    await conversation.catchUp();
    const { text } = this.promptBox;
    const { earlier, tools, awaited } = conversation.state;
    if (awaited && !text.trim()) {
      return; // Enter was pressed twice
    }
    if (awaited) {
      throw new Error("The last message is still being answered. Wait for that, or press Stop.");
    }
    const job = await jobs.start("run", { text, earlier, tools, settings: this.settings.values });
    if (job && conversation.turns.length) {
      conversation.update({ awaited: { run: job.run, text } });
      if (this.promptBox.text === text) {
        this.setText("");
      }
      this.showConversation();
      await conversation.catchUp(); // a short job may have ended already
    }
  }

  /**
   * Makes the next message follow a trace's answer. What is typed stays, unless it is that trace's
   * own prompt.
   * @param {string} scope
   */
  followUp(scope) {
    return this.app.attempt(async () => {
      const request = await this.app.server.call("request", { scope });
      if (!request.messages.length) {
        throw new Error(NO_CONVERSATION);
      }
      if (this.promptBox.text.trim() === request.prompt.trim()) {
        this.setText("");
      }
      this.goOnFrom(withAnswer(request), request.tools);
    });
  }

  /**
   * Puts a trace's prompt into the box, and its settings into Settings.
   * @param {string} scope
   */
  reuse(scope) {
    return this.app.attempt(async () => {
      const { prompt, messages, tools, settings } = await this.app.server.call("request", {
        scope,
      });
      const endsWithResult = messages.at(-1)?.role === "tool";
      this.settings.set(settings);
      this.setText(endsWithResult ? "" : prompt);
      this.goOnFrom(endsWithResult ? messages : messages.slice(0, -1), tools);
      this.app.status.say("This run's prompt is in the box, and its settings are in Settings.");
    });
  }

  /**
   * @param {Message[]} earlier
   * @param {object[]} tools
   */
  goOnFrom(earlier, tools) {
    this.conversation.restart(earlier, tools);
    this.promptBox.input.focus();
  }

  /** Fits the box to its text, which needs it to be on screen. */
  fit() {
    this.promptBox.fit();
  }

  /**
   * Says so if the target has still to be downloaded.
   * @param {boolean} isFetched
   */
  showFetched(isFetched) {
    fill(this.hint, !isFetched && el("p", {}, NOT_FETCHED));
  }

  placeholder() {
    const { turns, state } = this.conversation;
    if (turns.at(-1)?.role === "tool" && !state.awaited) {
      return "Press Run to go on from the tool's result";
    }
    if (turns.length) {
      return "Type the next message";
    }
    return "Type a prompt";
  }

  /** Shows, beside the box, what will be sent with its text. */
  showConversation() {
    const { turns, state } = this.conversation;
    const { tools, awaited } = state;
    const messages = awaited?.text ? [...turns, { role: "user", content: awaited.text }] : turns;
    const toolCount = counted(tools.length, "tool");
    this.threadGroup.hidden = !messages.length && !tools.length;
    fill(this.threadTitle, el("span", {}, threadTitle(messages, tools)));
    fill(
      this.threadMessages,
      remark("The model gets this before your next message."),
      messageList(messages),
      tools.length > 0 && remark(`It is also told of ${toolCount} that it may call.`),
    );
    fill(this.systemNotice, turns.length > 0 && this.otherSystemPrompt());
    this.promptBox.input.placeholder = this.placeholder();
    this.fit();
  }

  /** Makes the notice that Settings has another system prompt, or null if it has the same. */
  otherSystemPrompt() {
    const { earlier } = this.conversation.state;
    const system = earlier.find(({ role }) => role === "system")?.content ?? "";
    const inSettings = String(this.settings.values.system);
    if (system.trim() === inSettings.trim()) {
      return null;
    }
    const restore = () => this.settings.set({ system });
    if (!system) {
      const text = "This conversation had no system prompt. The one in Settings will be added.";
      return el("p", {}, text, button("Leave it out", restore));
    }
    const text =
      `This conversation had the system prompt “${system.slice(0, QUOTED_SYSTEM_LENGTH)}”. ` +
      (inSettings ? "The one in Settings will replace it." : "Settings has none, so none is sent.");
    return el("p", {}, text, button("Keep its system prompt", restore));
  }
}

/**
 * Returns a few words on what is sent before the typed message.
 * @param {Message[]} messages
 * @param {object[]} tools
 */
function threadTitle(messages, tools) {
  if (!messages.length) {
    return `With ${counted(tools.length, "tool")}`;
  }
  const question = messages.findLast(({ role }) => role === "user")?.content ?? "";
  const quote = question.slice(0, QUOTED_QUESTION_LENGTH);
  return `After ${counted(messages.length, "message")}: “${quote}”`;
}
