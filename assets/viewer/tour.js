// The Learn tour: a viewer of its own, with a chapter's words above it.

class Tour {
  constructor(parent) {
    this.viewer = new Viewer(parent);
    this.viewer.tour = this;
    this.viewer.node.classList.add("lens-tour");
    this.at = 0;
  }

  load({ chapters, traces }) {
    Object.assign(this, { chapters, traces });
    Keys.viewer = this.viewer;
    this.turn(0);
  }

  turn(by) {
    this.at = clamp(this.at + by, 0, this.chapters.length - 1);
    const { viewer, at, chapters } = this;
    const chapter = chapters[at];
    const dots = chapters.map(({ title }, index) => el("button.lens-stop", {
      type: "button", title, "aria-label": title, "aria-current": index === at, onclick: () => this.turn(index - at),
    }));
    fill(viewer.parts.banner,
      el("div", {}, el("h3", {}, chapter.title), el("p", {}, chapter.text)),
      el("nav", {}, el("span.lens-group", {}, button("Back", "Previous chapter", () => this.turn(-1)), button("Next", "Next chapter", () => this.turn(1))), el("span", {}, dots)));
    viewer.taps = chapter.taps;
    viewer.load({ ...this.traces[chapter.trace], at: chapter.step });
    viewer.toggleGuess(Boolean(chapter.guess));
    if (chapter.phase) viewer.show({ phase: chapter.phase });
    this.sampler?.release();
    this.sampler = chapter.sampler ? new Sampler(viewer.scene(), () => (viewer.presenting ? 1.4 : 1.1)) : null;
    viewer.node.classList.toggle("lens-aside", Boolean(chapter.sampler || chapter.table));
    fill(viewer.parts.extra, this.sampler?.node, chapter.table && tableBlock(chapter.table, {}));
    return true;
  }
}
