// The field of one setting.

import { box, el } from "../common/dom.js";

/** These hold long names, such as a model's or a server's. */
const LONG_SETTINGS = ["target", "drafter", "server", "ablate"];

/**
 * Returns whether a setting's value may have several lines.
 * @param {Field} field
 */
function isMultiline({ kind, group, suggestions }) {
  const isPromptText = group === "Prompt" && kind === "str" && !suggestions.length;
  return kind === "dict" || kind === "tuple" || isPromptText;
}

/**
 * Returns the classes of a setting's field, which set its width.
 * @param {Field} field
 */
function fieldClasses(field) {
  if (field.kind === "bool") {
    return "field switch";
  }
  return isMultiline(field) || LONG_SETTINGS.includes(field.name) ? "field long" : "field";
}

/**
 * Makes the kind of input that suits a setting.
 * @param {Field} field
 * @param {string} id
 */
function makeInput(field, id) {
  const { kind, unset, choices, suggestions } = field;
  if (choices.length) {
    const options = choices.map((choice) => el("option", {}, choice));
    return el("select", { id }, options);
  }
  if (isMultiline(field)) {
    return el("textarea", { id, rows: 2, placeholder: unset, spellcheck: false });
  }
  return el("input", {
    id,
    type: kind === "bool" ? "checkbox" : "text",
    placeholder: unset,
    spellcheck: false,
    autocomplete: "off",
    list: suggestions.length ? `${id}-list` : null,
  });
}

export class SettingField {
  /**
   * @param {Field} field
   * @param {(value: string | boolean) => void} onInput
   */
  constructor(field, onInput) {
    const id = `lens-setting-${field.name}`;
    const input = makeInput(field, id);
    if (field.kind === "int" || field.kind === "float") {
      input.inputMode = "decimal";
    }
    input.oninput = () => {
      const isSwitch = input instanceof HTMLInputElement && field.kind === "bool";
      onInput(isSwitch ? input.checked : input.value);
    };
    const suggestions = field.suggestions.map((value) => el("option", { value }));
    input.setAttribute("aria-description", field.help);
    this.input = input;
    this.node = box(
      fieldClasses(field),
      el("label", { for: id }, field.label),
      input,
      suggestions.length > 0 && el("datalist", { id: `${id}-list` }, suggestions),
    );
  }

  /**
   * Shows a value. Text that is there already is left alone, so that its cursor stays.
   * @param {string | boolean} value
   */
  show(value) {
    if (typeof value === "boolean") {
      /** @type {HTMLInputElement} */ (this.input).checked = value;
    } else if (this.input.value !== value) {
      this.input.value = value;
    }
  }
}
