// Plays one step, phase by phase.

function caption(phase, { step, head }) {
  return {
    block: `The drafter reads the anchor and fills ${step.path.length} slots in one pass.`,
    candidates: "Each slot keeps its best tokens; the darker, the likelier.",
    scores: "Every pair of candidates in neighbouring slots gets a transition score.",
    walk: step.scores ? `The walk ${head.sampled ? "picks" : "takes the best"} next token, slot by slot.` : "Each slot picks on its own.",
    verify: "The target has read the whole path in one pass, and judges each draft in turn.",
  }[phase];
}

function framesOf({ step }) {
  const stages = (phase, count) => range(count).map((index) => ({ phase, upto: index + 1, beats: 0.45 }));
  if (!step.path.length) return [];
  return [
    { phase: "block", beats: 1.4 },
    { phase: "candidates", beats: 1.6 },
    ...(step.scores ? [{ phase: "scores", beats: 1.6 }] : []),
    ...stages("walk", step.path.length),
    ...stages("verify", Math.min(step.accepted + 1, step.verified)).map((frame) => ({ ...frame, beats: 0.7 })),
  ];
}

class Player {
  constructor(viewer) {
    this.viewer = viewer;
    this.frames = [];
    this.button = button("Play", "Play this step (Space)", () => this.toggle(), ".lens-play");
    this.speed = el("select.lens-select", { "aria-label": "Speed", title: "Speed" });
    setOptions(this.speed, ["0.5", "1", "2", "4"].map((speed) => [speed, `${speed}×`]));
    this.speed.value = "1";
  }

  toggle() {
    if (this.timer) this.pause();
    else if (this.frames.length) this.advance();
    else this.play();
  }

  play(from = "block") {
    const scene = this.viewer.scene();
    if (!scene) return;
    this.frames = [...framesOf(scene).filter(({ phase }) => PHASES.indexOf(phase) >= PHASES.indexOf(from)), null];
    this.advance();
  }

  advance() {
    const frame = this.frames.shift();
    this.viewer.show(frame);
    if (!frame) return this.pause();
    fill(this.button, "Pause");
    this.timer = setTimeout(() => this.advance(), (1000 * frame.beats) / Number(this.speed.value));
  }

  pause() {
    clearTimeout(this.timer);
    this.timer = null;
    fill(this.button, "Play");
  }

  stop() {
    this.frames = [];
    if (this.timer) this.pause();
  }
}
