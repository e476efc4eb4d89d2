// The unsent prompt, and the conversation that it goes on from. All of a browser's tabs share them.

import { Stored } from "../common/storage.js";

/** @import { Server } from "./server.js" */

/**
 * @typedef {object} UnsentPrompt
 * @property {string} text
 * @property {Message[]} earlier
 * @property {object[]} [tools]
 * @property {{ run: string, text: string } | null} [awaited] The message that was sent last, and
 *   the run that answers it, until they have joined `earlier`.
 */

/**
 * Returns the messages of a request with its answer as the last.
 * @param {{ messages: Message[], answer: string }} exchange
 */
export function withAnswer({ messages, answer }) {
  return [...messages, { role: "assistant", content: answer }];
}

export class Conversation {
  /** @type {Stored<UnsentPrompt>} */
  store = new Stored("prompt", { text: "", earlier: [] });

  /**
   * @param {Server} server
   * @param {(unanswered: string) => void} onChange Given a message that got no answer, or "".
   */
  constructor(server, onChange) {
    this.server = server;
    this.onChange = onChange;
    this.store.watch(() => onChange(""));
  }

  get state() {
    return { tools: [], awaited: null, ...this.store.get() };
  }

  /** The messages so far, without the system prompt. */
  get turns() {
    return this.state.earlier.filter(({ role }) => role !== "system");
  }

  /** @param {Partial<UnsentPrompt>} changes */
  update(changes) {
    this.store.set({ ...this.state, ...changes });
  }

  /**
   * Goes on from other messages, or from none.
   * @param {Message[]} earlier
   * @param {object[]} tools
   */
  restart(earlier = [], tools = []) {
    this.update({ earlier, tools, awaited: null });
    this.onChange("");
  }

  /**
   * Adds the awaited exchange, if its run has ended. An answer that was stopped counts as far as
   * it got. A message whose run failed or never began is handed back.
   */
  async catchUp() {
    const { awaited } = this.state;
    if (!awaited) {
      return;
    }
    let exchange = await this.server.read("exchange", { run: awaited.run });
    while (exchange.state === "stopping") {
      exchange = await this.server.read("exchange", { run: awaited.run }, { wait: true });
    }
    const isStillAwaited = this.state.awaited?.run === awaited.run;
    if (!isStillAwaited || exchange.state === "writing") {
      return;
    }
    if (exchange.state === "answered") {
      this.update({ earlier: withAnswer(exchange), awaited: null });
      this.onChange("");
    } else {
      this.update({ awaited: null });
      this.onChange(awaited.text);
    }
  }
}
