// The scene of the convolution's chapter: one step with a switch, its sums, and many prompts.

import { button } from "../common/controls.js";
import { box, el, fill } from "../common/dom.js";
import { counted } from "../common/numbers.js";
import { figureMenu } from "../lattice/figure_menu.js";
import { promptCharts } from "./convolution/prompts.js";
import { promptsSheet } from "./convolution/prompts_sheet.js";
import { guessRow, secondGuessRow, slotGrid, stateRow, wantedRow } from "./convolution/slots.js";
import { channelSums, savedSums } from "./convolution/sums.js";
import { lastWords, onOneLine, passage } from "./passage.js";

/** So many characters of the answer so far are shown. */
const CONTEXT_LENGTH = 34;

export class ConvolutionScene {
  /** How far the switch turns the slides: to the beat with this picture and the other setting. */
  switchTurns = 0;

  setting = el("b");
  switch = button("Convolution", () => this.turn(this.switchTurns), {
    class: "lens-button lens-convolution-switch",
    role: "switch",
    "aria-label": "Convolution",
  });
  text = el("div");
  head = box("convolution-head", this.text, this.switch);
  picture = box("convolution-picture");
  node = box("convolution", this.head, this.picture);

  /**
   * @param {Convolution} convolution
   * @param {(by: number) => void} turn Goes so many beats on, or back.
   */
  constructor(convolution, turn) {
    this.convolution = convolution;
    this.turn = turn;
    this.switch.append(el("i"), this.setting);
  }

  /** @param {Beat} beat */
  show({ stage, convolution: setting = "on", switchTurns = 0 }) {
    const { mended, unmended, sets } = this.convolution;
    this.node.dataset.stage = stage;
    this.node.dataset.convolution = setting;
    this.head.hidden = stage === "prompts";
    this.switchTurns = switchTurns;
    this.switch.hidden = switchTurns === 0;
    this.switch.ariaChecked = String(setting === "on");
    fill(this.setting, setting);
    if (stage === "prompts") {
      this.showPrompts(sets);
    } else if (stage === "picking") {
      this.showPicking(unmended);
    } else if (stage === "channels") {
      this.showChannels(mended, setting);
    } else {
      this.showGuesses(mended, setting);
    }
  }

  /**
   * @param {ConvolutionStep} step
   * @param {"on" | "off"} setting
   */
  showGuesses(step, setting) {
    const pass = step[setting];
    const guesses = guessRow(step, setting, { notesChanges: setting === "on" });
    const rows = [stateRow(pass), guesses, wantedRow(step, pass)];
    this.showContext(step);
    fill(this.picture, slotGrid(rows, { isSubject: true }));
  }

  /**
   * @param {ConvolutionStep} step
   * @param {"on" | "off"} setting
   */
  showChannels(step, setting) {
    const pass = step[setting];
    const guesses = guessRow(step, setting, { withChance: [step.slot] });
    const grid = slotGrid([stateRow(pass), guesses], { slot: step.slot });
    const shown = `${counted(pass.channels.length, "channel")} of layer ${this.convolution.layer}`;
    const caption =
      setting === "on"
        ? `${shown} that take a lot from the neighbour`
        : `The same ${shown}. The two slots now look more alike.`;
    const title = `${shown} in slot ${step.slot}, with the convolution ${setting}`;
    const saving = figureMenu("Save the table of sums", {
      name: () => `lesson-sums-convolution-${setting}`,
      table: () => savedSums(pass.channels, title),
    });
    this.showContext(step);
    fill(this.picture, saving, grid, channelSums(pass.channels, step.slot, caption));
  }

  /** @param {ConvolutionSet[]} sets */
  showPrompts(sets) {
    const saving = figureMenu("Save the chart of the convolution", {
      name: () => "lesson-convolution",
      sheet: (look, measure) => promptsSheet(sets, look, measure),
    });
    fill(this.picture, saving, promptCharts(sets));
  }

  /** @param {ConvolutionStep} step */
  showPicking(step) {
    const rows = [
      stateRow(step.on),
      guessRow(step, "on", { withChance: [step.slot - 1, step.slot] }),
      secondGuessRow(step),
    ];
    const rule = box("picking-rule", el("span", {}, "Mixing ends here. No token is picked yet."));
    const grid = slotGrid(rows, { slot: step.slot, isSubject: true });
    grid.append(rule);
    this.showContext(step);
    fill(this.picture, grid);
  }

  /** @param {ConvolutionStep} step */
  showContext({ before, anchor }) {
    const context = lastWords(onOneLine(before), CONTEXT_LENGTH);
    fill(this.text, passage(["Answer so far", [context, " ", el("b", {}, anchor), " …"]]));
  }
}
