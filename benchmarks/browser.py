"""The app and the viewer, in Chromium."""

import io
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

import tracing
from benchmarks.lengths import SHORT, WARM_UP, tiny_trace
from benchmarks.timing import Rows, ratio, seconds
from tests import servers
from tests.browser.conftest import FLAGS, chromium
from tracing.bundled.gallery import example
from tracing.cli.main import build
from tracing.format.files import Sources

_TOKENS = "256"

# From the click until the last step is in the viewer.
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

# Mean milliseconds of script, style and layout. Steps are far apart, and none is drawn ahead.
_DRAW = """async ([kind, count]) => {
  const plot = document.body.appendChild(document.createElement("div"));
  const figure = () => Lens.latticeFigure({ ...viewer.scene(), allEdges: true }, 960);
  const act = {
    step: () => viewer.select(Math.floor((at = (at + 0.618) % 1) * (viewer.steps.length - 8))),
    grouped: () => Plotly.newPlot(plot, figure()),
    single: () => {
      const { data, layout } = figure();
      const edge = (t, end) => ({ ...t, x: t.x.slice(end - 9, end), y: t.y.slice(end - 9, end) });
      const edges = (t) => t.x.flatMap((x, i) => (x === null ? [edge(t, i)] : []));
      const apart = data.flatMap((t) => (t.name.startsWith("edge") ? edges(t) : [t]));
      return Plotly.newPlot(plot, apart, layout);
    },
  }[kind];
  let total = 0;
  for (let i = 0; i < count; i++) {
    await new Promise((idle) => setTimeout(idle, 100));
    const started = performance.now();
    await act();
    document.body.getBoundingClientRect();
    total += performance.now() - started;
  }
  Plotly.purge(plot);
  plot.remove();
  return total / count;
}"""


@contextmanager
def _chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium(), args=FLAGS)


def _open(browser: Browser, url: str) -> Page:
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.goto(url, timeout=300_000)
    page.wait_for_selector(".lens-plot svg")
    return page


def app(work: Path) -> Rows:
    """Against the `trace` command. Both sides have their models loaded already."""
    command = partial(build(), standalone_mode=False)
    with servers.app(work, "--max-new-tokens", _TOKENS) as server, _chromium() as browser:
        page = _open(browser, server.url)
        for name, rounds in (("arithmetic", 20), ("prose", 6)):
            text, shown, direct = example(name).prompt.text, [], []
            words = ["trace", "--prompt", text, "--max-new-tokens", _TOKENS, "--out", f"{work}/t"]
            page.get_by_label("Prompt", exact=True).fill(text)
            for _ in range(1 + rounds):
                shown.append(page.evaluate(_RUN))
                time.sleep(2)  # the page is still drawing its charts
                with redirect_stdout(io.StringIO()):
                    direct.append(seconds(partial(command, words)))
            yield (
                f"The app over the command line, a run of {sum(direct[1:]) / rounds:.0f} s",
                ratio(shown[1:], direct[1:]),
            )


def viewer(work: Path) -> Rows:
    with _chromium() as browser:

        def exported(trace: Sources) -> Page:
            page = _open(browser, tracing.export(trace, work / "page.html").as_uri())
            page.evaluate("window.at = 0")
            page.evaluate(_DRAW, ["step", 30])
            return page

        page = exported(example("arithmetic"))
        for kind, count, rounds in (("grouped", 4, 15), ("single", 1, 5)):
            yield (
                f"Redrawing all edges ({kind}) over changing step",
                _compared((page, kind, count), (page, "step", 10), rounds),
            )
        long, short = (exported(tiny_trace(work, tokens)) for tokens in (SHORT, WARM_UP))
        yield (
            "Changing step, 4,096 tokens over 128",
            _compared((long, "step", 10), (short, "step", 10), 15),
        )


def _compared(top: tuple[Page, str, int], bottom: tuple[Page, str, int], rounds: int) -> str:
    """Each side is a page, what to draw there, and how often in a round."""
    times = [[page.evaluate(_DRAW, what) for page, *what in (top, bottom)] for _ in range(rounds)]
    a, b = ([pair[side] for pair in times] for side in (0, 1))
    return f"{ratio(a, b)}: {sum(a) / rounds:.0f} ms over {sum(b) / rounds:.0f} ms"
