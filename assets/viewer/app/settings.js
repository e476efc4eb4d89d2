// The settings: a few that people change, and the rest folded away.

import { box, button, el, fill, setOptions } from "../common/dom.js";
import { stored } from "./storage.js";

export class SettingsPanel {
  /** @type {Map<string, HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement>} */ inputs =
    new Map();
  pair = el("select", { id: "lens-pair", onchange: () => this.choosePair() });
  summary = el("span");
  opener = el(
    "button",
    {
      type: "button",
      class: "lens-button lens-opener",
      popovertarget: "lens-settings",
      "aria-label": "Settings",
      title: "Settings for the next run",
    },
    el("b", {}, "Settings"),
    this.summary,
  );
  more = el("summary");
  /** @type {(() => void)[]} */ listeners = [];

  /** @param {Form} form */
  constructor(form) {
    this.form = form;
    // An app that is started with other options has settings of its own.
    this.store = stored(`settings ${JSON.stringify(form.defaults)}`, /** @type {Settings} */ ({}));
    this.values = { ...form.defaults, ...this.store.get() };
    const groups = [...new Set(form.fields.map((field) => field.group))].map((group) => {
      const fields = form.fields.filter((field) => field.group === group && !field.usual);
      return (
        fields.length > 0 &&
        el(
          "fieldset",
          {},
          el("legend", {}, group),
          box(
            "fields",
            fields.map((field) => this.field(field)),
          ),
        )
      );
    });
    const pair = box("field long", el("label", { for: "lens-pair" }, "Pair"), this.pair);
    const published =
      form.published &&
      button("Published settings", () => this.usePublished(), {
        title: "The authors' sampling, reasoning and length",
      });
    this.node = el(
      "div",
      {
        id: "lens-settings",
        popover: "",
        role: "dialog",
        "aria-label": "Settings for the next run",
      },
      box(
        "fields",
        pair,
        form.fields.filter((field) => field.usual).map((field) => this.field(field)),
      ),
      el("details", {}, this.more, groups),
      box(
        "toolbar",
        published,
        button("Reset", () => this.set(form.defaults)),
        button("Done", () => void this.node.hidePopover(), { class: "lens-button lens-primary" }),
      ),
    );
    this.set({});
  }

  /** @param {Field} field */
  field({ name, label, kind, unset, choices, suggestions, group }) {
    const id = `lens-setting-${name}`;
    const lines =
      kind === "dict" ||
      kind === "tuple" ||
      (group === "Prompt" && kind === "str" && !suggestions.length);
    const input = choices.length
      ? el(
          "select",
          { id },
          choices.map((choice) => el("option", {}, choice)),
        )
      : lines
        ? el("textarea", { id, rows: 2, placeholder: unset, spellcheck: false })
        : el("input", {
            id,
            type: kind === "bool" ? "checkbox" : "text",
            placeholder: unset,
            spellcheck: false,
            autocomplete: "off",
            list: suggestions.length ? `${id}-list` : null,
          });
    if (kind === "int" || kind === "float") input.inputMode = "decimal";
    input.oninput = () =>
      this.set({
        [name]: input instanceof HTMLInputElement && kind === "bool" ? input.checked : input.value,
      });
    this.inputs.set(name, input);
    const width =
      kind === "bool"
        ? "switch"
        : lines || ["target", "drafter", "server"].includes(name)
          ? "long"
          : "";
    const list =
      suggestions.length > 0 &&
      el(
        "datalist",
        { id: `${id}-list` },
        suggestions.map((value) => el("option", { value })),
      );
    return box(`field ${width}`, el("label", { for: id }, label), input, list);
  }

  /** Names that this form lacks are passed over. @param {Settings} changes */
  set(changes) {
    const { defaults, pairs, fields } = this.form;
    for (const name in defaults) this.values[name] = changes[name] ?? this.values[name];
    const changed = Object.keys(defaults).filter((name) => this.values[name] !== defaults[name]);
    this.store.set(Object.fromEntries(changed.map((name) => [name, this.values[name]])));
    for (const [name, input] of this.inputs) {
      const value = this.values[name];
      if (typeof value === "boolean") /** @type {HTMLInputElement} */ (input).checked = value;
      else if (input.value !== value) input.value = value;
    }
    const same = (/** @type {Settings} */ values) =>
      ["target", "drafter"].every((key) => values[key] === this.values[key]?.toString().trim());
    const chosen = pairs.find(({ values }) => same(values))?.label ?? "";
    const options = [
      ...(chosen ? [] : [["", "Other models"]]),
      ...pairs.map(({ label }) => [label, label]),
    ];
    if (this.pair.length !== options.length) setOptions(this.pair, options, chosen);
    this.pair.value = chosen;
    const folded = fields
      .filter((field) => !field.usual && changed.includes(field.name))
      .map((field) => field.label);
    fill(
      this.more,
      "More settings",
      folded.length > 0 && el("small", {}, ` changed: ${folded.join(", ")}`),
    );
    const others = fields
      .filter(
        ({ name }) =>
          changed.includes(name) && !["target", "drafter", "temperature"].includes(name),
      )
      .map(({ name, label, kind }) => {
        const value = this.values[name];
        return `${label.toLowerCase()} ${kind === "bool" ? (value ? "on" : "off") : String(value).length < 10 ? value : "set"}`;
      });
    const models =
      chosen ||
      [this.values.target, this.values.drafter]
        .filter(Boolean)
        .map((name) => String(name).split("/").at(-1))
        .join(" + ");
    const sampling =
      Number(this.values.temperature) === 0 ? "greedy" : `temperature ${this.values.temperature}`;
    fill(
      this.summary,
      [models, sampling, ...(others.length > 2 ? [`${others.length} more changed`] : others)]
        .filter(Boolean)
        .join(" · "),
    );
    this.listeners.forEach((listener) => listener());
  }

  choosePair() {
    this.set(this.form.pairs.find(({ label }) => label === this.pair.value)?.values ?? {});
  }

  usePublished() {
    const thinks = this.values.target !== this.form.demoTarget;
    this.set({ ...this.form.published, ...(!thinks && { reasoning: "" }) });
  }
}
