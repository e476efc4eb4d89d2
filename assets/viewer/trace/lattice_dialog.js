// The dialog that saves a lattice. It shows the file as it will be.

import { button, PRIMARY, setOptions } from "../common/controls.js";
import { box, el, fill } from "../common/dom.js";
import { LOOKS } from "../common/palette.js";
import { savePicture } from "../common/saving.js";
import { Stored } from "../common/storage.js";
import { latticeSheet } from "../lattice/lattice_sheet.js";
import { measure } from "../lattice/ruler.js";
import { svgFile } from "../lattice/svg_file.js";

/** @typedef {Additions & { isDark?: boolean }} Choices */

/** @type {Stored<Choices>} */
const lastChoices = new Stored("lattice picture", /** @type {Choices} */ ({ legend: true }));

const PROBABILITIES = [
  ["", "No probabilities"],
  ["drafter", "The drafter's probabilities"],
  ["target", "The target's probabilities"],
];

/** @param {boolean | undefined} isChecked */
function checkbox(isChecked) {
  return el("input", { type: "checkbox", checked: isChecked ? "" : null });
}

export class LatticeDialog {
  svgText = "";
  preview = el("img", { alt: "The picture as it will be saved" });
  missing = el("div", { class: "lens-notices", role: "status" });
  probabilities = el("select", { "aria-label": "Probabilities" });

  /**
   * @param {Scene} scene
   * @param {string} name The file's, with no ending.
   */
  constructor(scene, name) {
    const choices = lastChoices.get();
    this.scene = scene;
    this.legend = checkbox(choices.legend);
    this.context = checkbox(choices.context);
    this.dark = checkbox(choices.isDark);
    setOptions(this.probabilities, PROBABILITIES, choices.probabilities ?? "");
    const title = "Save the lattice";
    /** @type {HTMLDialogElement} */
    this.node = el(
      "dialog",
      { class: "lens lens-sheet lens-lattice-dialog", "aria-label": title },
      el("h3", {}, title),
      box(
        "toolbar additions",
        el("label", {}, this.legend, " Legend"),
        el("label", {}, this.context, " Text before the anchor"),
        el("label", {}, this.dark, " Dark background"),
        this.probabilities,
      ),
      box(
        "toolbar",
        button("Save as SVG", () => savePicture(name, this.svgText, "svg"), { class: PRIMARY }),
        button("Save as PNG", () => savePicture(name, this.svgText, "png")),
        button("Close", () => this.node.close()),
      ),
      this.missing,
      this.preview,
    );
    this.node.onchange = () => this.draw();
    this.node.onclose = () => this.node.remove();
  }

  open() {
    this.draw();
    document.body.append(this.node);
    this.node.showModal();
  }

  draw() {
    const choices = /** @type {Choices} */ ({
      legend: this.legend.checked,
      context: this.context.checked,
      probabilities: this.probabilities.value || undefined,
      isDark: this.dark.checked,
    });
    lastChoices.set(choices);
    const look = choices.isDark ? LOOKS.dark : LOOKS.light;
    const { sheet, missing } = latticeSheet(this.scene, choices, look, measure);
    this.svgText = svgFile(sheet);
    this.preview.src = `data:image/svg+xml,${encodeURIComponent(this.svgText)}`;
    fill(
      this.missing,
      missing.map((sentence) => el("p", {}, sentence)),
    );
  }
}
