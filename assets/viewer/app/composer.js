// The prompt box, and the conversation that it goes on from.

import { box, button, el, fill, remark } from "../common/dom.js";
import { counted } from "../common/numbers.js";
import { turns } from "../trace/heading.js";
import { stored } from "./storage.js";

/** @typedef {{ text: string, earlier: Message[], tools?: object[] }} Draft */

const NOT_FETCHED =
  "The target is not on this computer yet. The first Run downloads it, which needs a network. Everything recorded works without it.";

export class Composer {
  store = stored("prompt", /** @type {Draft} */ ({ text: "", earlier: [] }));
  earlier = this.store.get().earlier;
  tools = this.store.get().tools ?? [];
  text = el("textarea", { rows: 1, "aria-label": "Prompt", oninput: () => this.keep() });
  conversation = box("conversation");
  hint = box("notices hint");
  run = button("Run", () => this.send(), { class: "lens-button lens-primary" });
  sending = false;

  /** @param {import("./context.js").Context} app @param {import("./settings.js").SettingsPanel} settings */
  constructor(app, settings) {
    this.app = app;
    this.settings = settings;
    this.stop = button("Stop", () => app.jobs.stop(), { id: "lens-stop" });
    this.node = box(
      "composer",
      this.conversation,
      box("row", this.text, this.run, this.stop),
      this.hint,
    );
    this.text.value = this.store.get().text;
    this.text.onkeydown = (event) => {
      if (event.key === "Escape") this.text.blur();
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      if (!event.repeat) this.send();
    };
    app.jobs.listeners.push(() => this.showJob());
    settings.listeners.push(() => this.showConversation());
    this.showJob();
    this.showConversation();
  }

  async send() {
    const {
      earlier,
      tools,
      text: { value },
    } = this;
    if (this.sending) return;
    this.sending = true;
    await this.app.jobs.start("run", {
      text: value,
      earlier,
      tools,
      settings: this.settings.values,
    });
    this.sending = false;
  }

  /** @param {Draft} draft */
  set({ text, earlier, tools = [] }) {
    this.text.value = text;
    this.earlier = earlier;
    this.tools = tools;
    this.keep();
    this.showConversation();
    this.text.focus();
  }

  keep() {
    this.store.set({ text: this.text.value, earlier: this.earlier, tools: this.tools });
    this.fit();
  }

  fit() {
    this.text.style.height = "";
    if (this.text.scrollHeight) this.text.style.height = `${this.text.scrollHeight + 2}px`;
  }

  /** Stop only looks disabled, since a disabled button would lose the focus. */
  showJob() {
    this.stop.ariaDisabled = String(!this.app.jobs.busy);
  }

  /** @param {boolean} fetched */
  showFetched(fetched) {
    fill(this.hint, !fetched && el("p", {}, NOT_FETCHED));
  }

  showConversation() {
    const said = this.earlier.filter(({ role }) => role !== "system");
    this.text.placeholder =
      said.at(-1)?.role === "tool"
        ? "Run to go on from the tool's result"
        : said.length
          ? "Type the next message"
          : "Type a prompt";
    const tools = this.tools.length > 0 && counted(this.tools.length, "tool");
    if (!said.length)
      return fill(
        this.conversation,
        tools &&
          box(
            "row",
            el("span", {}, `With ${tools}`),
            button("Leave them out", () => this.set({ text: this.text.value, earlier: [] })),
          ),
      );
    const system = this.earlier.find(({ role }) => role === "system")?.content ?? "";
    const differs = system.trim() !== String(this.settings.values.system).trim();
    const last = said.findLast(({ role }) => role === "user")?.content ?? "";
    fill(
      this.conversation,
      box(
        "row",
        el(
          "details",
          {},
          el(
            "summary",
            {},
            `Following up “${last.slice(0, 120)}”, after ${counted(said.length, "message")}`,
            tools && `, with ${tools}`,
          ),
          turns(said),
        ),
        button("New conversation", () => this.set({ text: this.text.value, earlier: [] })),
      ),
      differs &&
        box(
          "row",
          remark(
            system
              ? `It had the system prompt “${system.slice(0, 80)}”. Settings now has ${this.settings.values.system ? "another" : "none"}, and that counts.`
              : "It had no system prompt. The one now in Settings is added.",
          ),
          button(system ? "Keep its system prompt" : "Leave it out", () =>
            this.settings.set({ system }),
          ),
        ),
    );
  }
}
