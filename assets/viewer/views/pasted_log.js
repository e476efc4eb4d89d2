// The form in Runs that replays one pasted prompt and its answer.

import { button, labelled } from "../common/controls.js";
import { box, el } from "../common/dom.js";
import { ReplayModels } from "./replay_models.js";

/** @import { Context } from "../app/context.js" */
/** @import { SettingsPanel } from "../app/settings.js" */

/**
 * @param {Context} app
 * @param {SettingsPanel} settings
 */
export function pastedLogForm(app, settings) {
  const models = new ReplayModels(app, settings);
  const prompt = el("textarea", { id: "lens-logged-prompt", rows: 3 });
  const answer = el("textarea", { id: "lens-logged-answer", rows: 3 });

  function replay() {
    app.jobs.start("replay_log", {
      prompt: prompt.value,
      answer: answer.value,
      settings: settings.values,
    });
  }

  function showModels() {
    if (form.open) {
      models.show();
    }
  }

  const form = el(
    "details",
    { class: "lens-card", ontoggle: showModels },
    el("summary", {}, "Paste a prompt and its answer from a log, to see how it would be drafted"),
    box(
      "fields",
      labelled("Logged prompt", prompt, "field long"),
      labelled("Logged answer", answer, "field long"),
    ),
    models.node,
    button("Replay this answer", replay),
  );
  settings.listeners.push(showModels);
  return form;
}
