// The settings: a few that people change, and the rest folded away.

import { button, labelled, PRIMARY, setOptions } from "../common/controls.js";
import { box, el, fill, remark } from "../common/dom.js";
import { SettingField } from "./setting_field.js";
import { Stored } from "../common/storage.js";

const TITLE = "Settings for the next run";
const HELP_INVITATION = "Point at a field, or go into it, to read what it does.";
const PAIR_HELP =
  "The target is the model that answers. The drafter guesses its next tokens, for it to check.";
const PUBLISHED_HELP =
  "Takes the sampling, reasoning and length limit that DFlash2's authors measured with.";
const RESET_HELP = "Goes back to the settings that the app was started with.";
/** The settings that make up a pair. */
const MODELS = ["target", "drafter"];
/** The summary always tells of these. */
const ALWAYS_SUMMARISED = [...MODELS, "temperature"];
/** The summary only counts the other changes if there are more than this. */
const MOST_NAMED_CHANGES = 2;
const LONGEST_QUOTED_VALUE = 9;

/**
 * Returns a changed setting in a few words, as in "new tokens 64".
 * @param {Field} field
 * @param {string | boolean} value
 */
function describeChange({ label, kind }, value) {
  const name = label.toLowerCase();
  if (kind === "bool") {
    return `${name} ${value ? "on" : "off"}`;
  }
  if (String(value).length > LONGEST_QUOTED_VALUE) {
    return `${name} set`;
  }
  const isNumber = kind === "int" || kind === "float";
  return isNumber ? `${name} ${value}` : `${name} “${value}”`;
}

export class SettingsPanel {
  /** @type {Map<string, SettingField>} */
  fields = new Map();
  /**
   * Called when a setting changes.
   * @type {(() => void)[]}
   */
  listeners = [];

  pairSelect = el("select", { id: "lens-pair", onchange: () => this.usePair() });
  /** Explains the field that has the focus or the pointer. */
  helpLine = remark(HELP_INVITATION);
  moreTitle = el("summary");
  summary = el("span");
  /** The header's button, which sums the settings up and opens them. */
  opener = el(
    "button",
    {
      type: "button",
      class: "lens-button lens-opener",
      popovertarget: "lens-settings",
      "aria-label": "Settings",
      title: TITLE,
    },
    el("b", {}, "Settings"),
    this.summary,
  );

  /** @param {Form} form */
  constructor(form) {
    this.form = form;
    /**
     * The settings that the user has changed.
     * @type {Stored<Settings>}
     */
    this.store = new Stored(storeName(form.defaults), {});
    this.values = { ...form.defaults, ...this.store.get() };
    const usualFields = form.fields.filter((field) => field.usual);
    const groups = [...new Set(form.fields.map((field) => field.group))];
    const pairField = labelled("Target and drafter", this.pairSelect, "field long");
    this.explainOnUse(pairField, PAIR_HELP);
    /** @type {HTMLElement} */
    this.node = el(
      "div",
      { id: "lens-settings", popover: "", role: "dialog", "aria-label": TITLE },
      el("h3", {}, TITLE),
      box("fields", pairField, this.makeFields(usualFields)),
      el(
        "details",
        {},
        this.moreTitle,
        groups.map((group) => this.makeFoldedGroup(group)),
      ),
      box("settings-foot", this.helpLine, this.makeToolbar()),
    );
    this.set({});
  }

  /**
   * Shows some help at the dialog's foot whenever a control has the focus or the pointer.
   * @param {HTMLElement} node
   * @param {string} help
   */
  explainOnUse(node, help) {
    for (const type of ["focusin", "pointermove"]) {
      node.addEventListener(type, () => fill(this.helpLine, help));
    }
  }

  /** @param {Field[]} fields */
  makeFields(fields) {
    return fields.map((field) => {
      const setting = new SettingField(field, (value) => this.set({ [field.name]: value }));
      this.fields.set(field.name, setting);
      this.explainOnUse(setting.node, field.help);
      return setting.node;
    });
  }

  /**
   * Makes the set of a group's unusual fields, or null if it has none.
   * @param {string} group
   */
  makeFoldedGroup(group) {
    const fields = this.form.fields.filter((field) => field.group === group && !field.usual);
    if (!fields.length) {
      return null;
    }
    return el("fieldset", {}, el("legend", {}, group), box("fields", this.makeFields(fields)));
  }

  makeToolbar() {
    const { published, defaults } = this.form;
    const publishedButton = button("Published settings", () => this.usePublished());
    const resetButton = button("Reset", () => this.set(defaults));
    this.explainOnUse(publishedButton, PUBLISHED_HELP);
    this.explainOnUse(resetButton, RESET_HELP);
    return box(
      "toolbar",
      published && publishedButton,
      resetButton,
      button("Done", () => this.node.hidePopover(), { class: PRIMARY }),
    );
  }

  /**
   * Changes some settings, stores them, and shows them. Names that this form lacks are passed over.
   * @param {Settings} changes
   */
  set(changes) {
    const { defaults, fields } = this.form;
    const { values } = this;
    const names = Object.keys(defaults);
    for (const name of names) {
      values[name] = changes[name] ?? values[name];
    }
    const changedNames = names.filter((name) => values[name] !== defaults[name]);
    this.store.set(Object.fromEntries(changedNames.map((name) => [name, values[name]])));
    for (const [name, field] of this.fields) {
      field.show(values[name]);
    }
    const changedFields = fields.filter((field) => changedNames.includes(field.name));
    this.showPair();
    this.showFoldedChanges(changedFields);
    this.showSummary(changedFields);
    for (const listener of this.listeners) {
      listener();
    }
  }

  /** The name of the known pair that the target and the drafter make, or else empty. */
  get pairLabel() {
    const pair = this.form.pairs.find(({ values }) =>
      MODELS.every((name) => values[name] === this.values[name]?.toString().trim()),
    );
    return pair?.label ?? "";
  }

  showPair() {
    const { pairLabel } = this;
    const options = this.form.pairs.map(({ label }) => [label, label]);
    if (!pairLabel) {
      options.unshift(["", "Other models"]);
    }
    if (this.pairSelect.length !== options.length) {
      setOptions(this.pairSelect, options, pairLabel);
    }
    this.pairSelect.value = pairLabel;
  }

  /**
   * Names, in the fold's title, the changed settings that it hides.
   * @param {Field[]} changedFields
   */
  showFoldedChanges(changedFields) {
    const labels = changedFields.filter((field) => !field.usual).map((field) => field.label);
    const note = labels.length > 0 && el("small", {}, ` changed: ${labels.join(", ")}`);
    fill(this.moreTitle, "More settings", note);
  }

  /**
   * Sums the settings up on the header's button.
   * @param {Field[]} changedFields
   */
  showSummary(changedFields) {
    const { temperature } = this.values;
    const parts = [
      this.pairLabel || this.modelNames(),
      Number(temperature) === 0 ? "greedy" : `temperature ${temperature}`,
    ];
    const others = changedFields.filter((field) => !ALWAYS_SUMMARISED.includes(field.name));
    if (others.length > MOST_NAMED_CHANGES) {
      parts.push(`${others.length} other changes`);
    } else {
      parts.push(...others.map((field) => describeChange(field, this.values[field.name])));
    }
    fill(this.summary, parts.filter(Boolean).join(" · "));
  }

  /** Returns the last parts of the target's and the drafter's names. */
  modelNames() {
    const models = MODELS.map((name) => this.values[name]).filter(Boolean);
    return models.map((model) => String(model).split("/").at(-1)).join(" + ");
  }

  /** Takes the settings of the pair that has just been chosen. */
  usePair() {
    const pair = this.form.pairs.find(({ label }) => label === this.pairSelect.value);
    this.set(pair?.values ?? {});
  }

  /** Takes the authors' settings, but no reasoning for the demo's target, which has none. */
  usePublished() {
    const changes = { ...this.form.published };
    if (this.values.target === this.form.demoTarget) {
      changes.reasoning = "";
    }
    this.set(changes);
  }
}

/**
 * The name under which the browser stores the settings. It holds the app's defaults, so an app that
 * is started with other options has a store of its own.
 * @param {Settings} defaults
 */
function storeName(defaults) {
  const defaultsInName = { ...defaults };
  // Earlier releases had no `quantize`. Leaving it out keeps the name that they stored under.
  if (defaultsInName.quantize === "none") {
    delete defaultsInName.quantize;
  }
  return `settings ${JSON.stringify(defaultsInName)}`;
}
