"""The speed targets, each a ratio within one run: python -m benchmarks.speed [PART...]

Parts: decoding, app, viewer, files, scaling. It needs what `make test` needs, and an idle machine.
"""

import gc
import gzip
import json
import multiprocessing
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from dflash.model import DFlash2DraftModel, dflash_generate
from playwright.sync_api import Page, sync_playwright

import tracing
from dflash2 import Settings, load_target, save_drafter
from tests import servers, tiny
from tests.browser.conftest import FLAGS, chromium
from tracing.format.assets import asset
from tracing.format.gallery import EXAMPLES, example
from tracing.format.published import DEMO_TARGET
from tracing.runner.models import MODELS
from tracing.runner.options import resolve
from tracing.runner.recording import record_prompt

Rows = Iterator[tuple[str, str]]


def timed(*functions: Callable[[], object], rounds: int) -> list[list[float]]:
    """Seconds by function and round. They take turns, so that a busy moment hits all alike."""
    times: list[list[float]] = [[] for _ in functions]
    for _ in range(rounds):
        for own, function in zip(times, functions, strict=True):
            gc.collect()
            started = time.perf_counter()
            function()
            own.append(time.perf_counter() - started)
    return times


def ratio(top: list[float], bottom: list[float]) -> str:
    ratios = [a / b for a, b in zip(top, bottom, strict=True)]
    return f"{statistics.median(ratios):.3f} ({min(ratios):.3f} to {max(ratios):.3f})"


def decoding(work: Path) -> Rows:
    prompt, settings = example("arithmetic").prompt, Settings(max_new_tokens=96)
    theirs = DFlash2DraftModel.from_pretrained(asset("drafters", "dflash2"), dtype=torch.float32)
    model, ids = load_target(DEMO_TARGET, device="cpu").model, torch.tensor([prompt.token_ids])
    for packed in (True, False):
        with MODELS.pytorch(
            resolve({"device": "cpu", "engine_args": {"pack_weights": packed}})
        ) as engine:
            arms = (
                lambda: dflash_generate(theirs, model, ids, 96, [2])[0, ids.shape[1] :].tolist(),
                lambda: record_prompt(engine, prompt, settings).output.token_ids,
                lambda: engine.answer([prompt], [settings], 1)[0].token_ids,
            )
            assert arms[0]() == arms[1]()
            authors, traced = timed(*arms[:2], rounds=3)
            yield (
                f"Traced over dflash 0.1.0, tokens a second, packed {packed}",
                ratio(authors, traced),
            )
            if packed:
                yield "Tracing on over off, time", ratio(*timed(*arms[1:], rounds=11))


@contextmanager
def browser_page() -> Iterator[Page]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium(), args=FLAGS)
        yield browser.new_page(viewport={"width": 1440, "height": 900})


_RUN = """async () => {
  const [main, started] = [Lens.App.main, performance.now()];
  const [before, load] = [main.contents, main.load];
  await new Promise((done) => {
    main.load = (message) => {
      load.call(main, message);
      if (main.contents !== before && !message.head.running) done();
    };
    document.getElementById("lens-run").click();
  });
  main.load = load;
  return (performance.now() - started) / 1000;
}"""


def app(work: Path) -> Rows:
    """From the click to the last step drawn, against `record` with the models loaded as well."""
    with servers.app(work, "--max-new-tokens", 256) as server, browser_page() as page:
        page.goto(server.url)
        page.wait_for_selector(".lens-plot svg")
        for name, rounds in (("arithmetic", 4), ("prose", 2)):
            text, shown, direct = example(name).prompt.text, [], []
            page.get_by_label("Prompt", exact=True).fill(text)
            for _ in range(rounds):
                shown.append(page.evaluate(_RUN))
                time.sleep(1.5)  # the page is still drawing its charts
                started = time.perf_counter()
                tracing.record(text).save(work / "trace.json")
                direct.append(time.perf_counter() - started)
            warm = slice(name == "arithmetic", None)
            yield (
                f"The app over the command line, a run of {direct[-1]:.0f} s",
                ratio(shown[warm], direct[warm]),
            )


def tiny_run(work: Path, tokens: int) -> tracing.Trace:
    """Random models: one token a step, so the most steps that the length allows."""
    if not (work / "target").exists():
        sizes = {"use_sliding_window": True, "sliding_window": 16, "max_window_layers": 0}
        target = tiny.target("qwen3", num_hidden_layers=1, max_position_embeddings=65536, **sizes)
        target.save_pretrained(work / "target")
        tiny.tokenizer().save_pretrained(work / "target")
        shape = {"num_hidden_layers": 1, "layer_types": ["sliding_attention"], "sliding_window": 16}
        save_drafter(
            tiny.drafter(**shape, target_layer_ids=[0], num_target_layers=1), work / "drafter"
        )
    options = {"target": work / "target", "drafter": work / "drafter", "temperature": 1.0}
    return tracing.record("Hello", max_new_tokens=tokens, **options)


_STEPPING = """async (kind) => {
  const plot = document.body.appendChild(document.createElement("div"));
  const act = {
    step: (i) => viewer.select(Math.floor(((i * 0.618) % 1) * (viewer.steps.length - 8))),
    grouped: () => Plotly.newPlot(plot, figure()),
    single: () => {
      const { data, layout } = figure();
      const edge = (t, end) => ({ ...t, x: t.x.slice(end - 9, end), y: t.y.slice(end - 9, end) });
      const edges = (t) => t.x.flatMap((x, i) => (x === null ? [edge(t, i)] : []));
      const apart = data.flatMap((t) => (t.name.startsWith("edge") ? edges(t) : [t]));
      return Plotly.newPlot(plot, apart, layout);
    },
  }[kind];
  const figure = () => Lens.latticeFigure({ ...viewer.scene(), allEdges: true }, 960);
  const times = [];
  for (let i = 0; i < { step: 41, grouped: 11, single: 3 }[kind]; i++) {
    await new Promise((idle) => setTimeout(idle, 30));
    const started = performance.now();
    await act(i);
    document.body.getBoundingClientRect();
    times.push(performance.now() - started);
  }
  plot.remove();
  return times.sort((a, b) => a - b)[times.length >> 1];
}"""


def viewer(work: Path) -> Rows:
    """Script, style and layout time in Chromium, on exported pages."""
    with browser_page() as page:
        ms = {}
        for tokens in (4096, 128):
            page.goto(
                tracing.export(tiny_run(work, tokens), work / "page.html").as_uri(), timeout=300_000
            )
            page.wait_for_selector(".lens-plot svg")
            page.evaluate(_STEPPING, "step")
            ms[tokens] = page.evaluate(_STEPPING, "step")
        for kind in ("single", "grouped"):
            redraw = page.evaluate(_STEPPING, kind)
            yield (
                f"Redrawing all edges ({kind}) over changing step",
                f"{redraw / ms[128]:.1f} ({redraw:.0f} ms over {ms[128]:.0f} ms)",
            )
        yield "Changing step, 4,096 tokens over 128", f"{ms[4096] / ms[128]:.2f}"


def files(work: Path) -> Rows:
    for name, trace in (("demo", example("arithmetic")), ("4,096 tokens", tiny_run(work, 4096))):
        path = trace.save(work / "trace.json")
        arms = (lambda p=path: tracing.summarize(p), lambda p=path: json.loads(p.read_bytes()))
        yield f"Open and summarise over json.load, {name}", ratio(*timed(*arms, rounds=5))
    sizes = [
        (
            len(gzip.decompress(e.path.read_bytes())),
            e.path.stat().st_size,
            len(example(e.name).steps),
        )
        for e in EXAMPLES
    ]
    largest = [max(size[column] / size[2] for size in sizes) / 1000 for column in (0, 1)]
    yield "KB a step, the largest in the gallery", f"{largest[0]:.1f}; {largest[1]:.1f} gzipped"


def scaling(work: Path) -> Rows:
    """Each stage in a process of its own, so that its peak memory is its own."""
    costs = {}
    for tokens in (128, 4096, 40_000):
        for stage in ("record", "open", "export"):
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                costs[stage, tokens] = pool.apply(stage_cost, (work, stage, tokens))
    for stage in ("record", "open", "export"):
        base, small, large = (costs[stage, tokens] for tokens in (128, 4096, 40_000))
        times, memory = ((large[i] - base[i]) / (small[i] - base[i]) for i in (0, 1))
        yield (
            f"To {stage}, 40,000 tokens over 4,096 (linear: 10.05)",
            f"time {times:.1f}, memory {memory:.1f}",
        )


def stage_cost(work: Path, stage: str, tokens: int) -> tuple[float, int]:
    path, started = work / f"{tokens}.json", time.perf_counter()
    if stage == "record":
        tiny_run(work, tokens).save(path)
    elif stage == "open":
        tracing.summarize(path)
    else:
        tracing.export(path, work / "slots.parquet", table="slots")
        tracing.export(path, work / "page.html")
    peak = next(
        line for line in Path("/proc/self/status").read_text().split("\n") if "VmHWM" in line
    )
    return time.perf_counter() - started, int(peak.split()[1])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for part in sys.argv[1:] or ("decoding", "app", "viewer", "files", "scaling"):
            for row in globals()[part](Path(folder)):
                print("| {} | {} |".format(*row), flush=True)
