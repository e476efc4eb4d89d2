// A text area that takes one line of the page. It unfolds over the page while it is typed in.

import { box, el } from "../common/dom.js";
import { counted } from "../common/numbers.js";

/** The text area's top and bottom borders together, in pixels. */
const BORDERS = 2;

export class PromptBox {
  input = el("textarea", { rows: 1, "aria-label": "Prompt" });
  /** Says, while the box is folded, that it holds more than it shows. */
  moreNote = el("small", { "aria-hidden": true });
  node = box("prompt-box", this.input, this.moreNote);
  isUnfolded = false;

  /**
   * @param {() => void} onInput
   * @param {() => void} onEnter
   */
  constructor(onInput, onEnter) {
    const { input } = this;
    input.onfocus = () => this.unfold(true);
    input.onclick = () => this.unfold(true);
    input.onblur = () => this.unfold(false);
    input.oninput = () => {
      this.unfold(document.activeElement === input);
      onInput();
    };
    input.onkeydown = (event) => {
      if (event.key === "Escape") {
        input.blur();
      } else if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
        event.preventDefault();
        if (!event.repeat) {
          onEnter();
        }
      } else if (event.key.startsWith("Arrow")) {
        this.unfold(true);
      }
    };
  }

  get text() {
    return this.input.value;
  }

  set text(text) {
    this.input.value = text;
    this.fit();
  }

  /** @param {boolean} isUnfolded */
  unfold(isUnfolded) {
    this.isUnfolded = isUnfolded;
    this.fit();
  }

  /** Makes the box as high as its text, or one line high if it is folded. */
  fit() {
    const { input, moreNote } = this;
    input.style.height = "";
    const isLong = input.value !== "" && input.scrollHeight > input.clientHeight;
    const lineCount = input.value.split("\n").length;
    this.node.classList.toggle("lens-open", isLong && this.isUnfolded);
    moreNote.hidden = !isLong || this.isUnfolded;
    moreNote.textContent = lineCount > 1 ? counted(lineCount, "line") : "…";
    if (isLong && this.isUnfolded) {
      input.style.height = `${input.scrollHeight + BORDERS}px`;
    } else {
      input.scrollTop = 0;
    }
  }
}
