"""The app and the viewer, in Chromium."""

import io
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

import tracing
from benchmarks.lengths import tiny_trace
from benchmarks.timing import Rows, ratio, seconds
from tests import servers
from tests.browser.conftest import FLAGS, chromium
from tracing.bundled.gallery import example
from tracing.cli.main import build
from tracing.format.disk import SETTLED_SECONDS

_TOKENS = "256"
SHORT_ANSWER, LONG_ANSWER = 108, 8560  # tokens, for about 100 and 8,000 steps

_UNTIL = """
const until = (holds) => new Promise((done) => {
  const watcher = new MutationObserver(() => holds() && (watcher.disconnect(), done()));
  watcher.observe(document.body, { subtree: true, childList: true, attributes: true });
  if (holds()) done();
});
const viewer = document.querySelector(".lens-viewer");
"""

# From the click until the job has ended.
_RUN = """async () => { HELPERS
  const [job, started] = [document.querySelector(".lens-job"), performance.now()];
  document.querySelector(".lens-composer .lens-primary").click();
  await until(() => job.firstChild);
  await until(() => !job.firstChild);
  return (performance.now() - started) / 1000;
}""".replace("HELPERS", _UNTIL)

# Mean milliseconds until the new step is laid out: the next one, or one far away.
_MOVE = """async ([far, count]) => { HELPERS
  const strip = viewer.querySelector(".lens-strip");
  let total = 0;
  for (let i = 0; i < count; i++) {
    await new Promise((idle) => setTimeout(idle, 100));
    const { left, width } = strip.getBoundingClientRect();
    const [before, started] = [viewer.dataset.step, performance.now()];
    const clientX = left + width * (window.at = ((window.at ?? 0) + 0.618) % 0.95);
    if (far) strip.dispatchEvent(new MouseEvent("click", { clientX }));
    else viewer.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight", bubbles: true }));
    await until(() => viewer.dataset.step !== before);
    strip.getBoundingClientRect();
    total += performance.now() - started;
  }
  return total / count;
}""".replace("HELPERS", _UNTIL)

# From a change of address, in a page that is loaded, until the lattice is drawn.
_OPEN = """async (run) => { HELPERS
  const started = performance.now();
  location.hash = `view=inspect&run=${run}&step=50`;
  await until(() => viewer.dataset.step === "50");
  return performance.now() - started;
}""".replace("HELPERS", _UNTIL)


@contextmanager
def _chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium(), args=FLAGS)


def _open(browser: Browser, url: str) -> Page:
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.goto(url, timeout=300_000)
    page.wait_for_selector(".lens-lattice rect", timeout=300_000)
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
    """Each round opens copies that the app has not shown yet, but whose tables exist."""
    rounds, runs = 4, work / "answers"
    for tokens in (LONG_ANSWER, SHORT_ANSWER):
        source = tiny_trace(work, tokens)
        for copy in range(2 * rounds):
            (runs / f"{tokens}-{copy}").mkdir(parents=True)
            (runs / f"{tokens}-{copy}" / "0000.json").hardlink_to(source)
    time.sleep(SETTLED_SECONDS)
    ids = dict(tracing.list_runs(runs)[["name", "id"]].to_numpy())
    steps = {name.partition("-")[0]: tracing.summarize(runs / name).steps for name in ids}
    what = f"{steps[str(LONG_ANSWER)]:,} steps over {steps[str(SHORT_ANSWER)]}"
    cache = {"DFLASH2_LENS_CACHE": str(work)}
    with servers.app(work / "app", "--view-only", runs, **cache) as server, _chromium() as browser:

        def sides(copy: int) -> list[str]:
            return [ids[f"{tokens}-{copy}"] for tokens in (LONG_ANSWER, SHORT_ANSWER)]

        def by_link(run: str) -> float:
            started = time.perf_counter()
            page = _open(browser, f"{server.url}#run={run}&step=50")
            elapsed = time.perf_counter() - started
            page.close()
            return 1000 * elapsed

        def by_click(run: str) -> float:
            page.evaluate("location.hash = 'run=example-code&step=0'")
            time.sleep(3)
            return page.evaluate(_OPEN, run)

        by_link("example-prose")
        yield (
            f"The first lattice from a link, {what}",
            _ms([list(map(by_link, sides(n))) for n in range(rounds)]),
        )
        page = _open(browser, server.url + "#run=example-code")
        times = [list(map(by_click, sides(n))) for n in range(rounds, 2 * rounds)]
        yield f"The first lattice in an open page, {what}", _ms(times)
        page.close()
        pages = [_open(browser, f"{server.url}#run={run}") for run in sides(0)]
        time.sleep(5)
        for name, far in (("The next step", False), ("A step far away", True)):
            times = [[page.evaluate(_MOVE, [far, 10]) for page in pages] for _ in range(9)]
            yield f"{name}, {what}", _ms(times[1:])


def _ms(times: list[list[float]]) -> str:
    a, b = ([pair[side] for pair in times] for side in (0, 1))
    return f"{ratio(a, b)}: {sum(a) / len(a):.0f} ms over {sum(b) / len(b):.0f} ms"
