"""The app and the viewer, in Chromium."""

import io
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from typing import TypeVar

import psutil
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
SHORT_ANSWER = 108  # tokens, for about 100 steps
LONG_ANSWER = 8560  # tokens, for about 8,000 steps
_OPENING_ROUNDS = 4
_MOVING_ROUNDS = 8  # after one that warms up
_MOVES_A_ROUND = 10
_TIMEOUT_MS = 300_000
_SETTLING_SECONDS = 15
_IDLE_SECONDS = 60

Side = TypeVar("Side")

# The scripts below run in the page. Each starts with these lines, in the place of HELPERS.
_UNTIL = """
const until = (holds) => new Promise((done) => {
  const watcher = new MutationObserver(() => {
    if (holds()) {
      watcher.disconnect();
      done();
    }
  });
  watcher.observe(document.body, { subtree: true, childList: true, attributes: true });
  if (holds()) done();
});
const viewer = document.querySelector(".lens-viewer");
"""

# Seconds from a click on Run until the job has ended.
_RUN = """async () => { HELPERS
  const job = document.querySelector(".lens-job");
  const started = performance.now();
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
    const before = viewer.dataset.step;
    const started = performance.now();
    // Strides of the golden ratio spread the clicks over the strip.
    window.shareOfStrip = ((window.shareOfStrip ?? 0) + 0.618) % 0.95;
    const clientX = left + width * window.shareOfStrip;
    if (far) strip.dispatchEvent(new MouseEvent("click", { clientX }));
    else viewer.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight", bubbles: true }));
    await until(() => viewer.dataset.step !== before);
    strip.getBoundingClientRect(); // forces the layout
    total += performance.now() - started;
  }
  return total / count;
}""".replace("HELPERS", _UNTIL)

# Milliseconds from a change of address, in a page that is loaded, until the lattice is drawn.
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
    """Open a new page, and wait until it shows a lattice."""
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.goto(url, timeout=_TIMEOUT_MS)
    page.wait_for_selector(".lens-lattice rect", timeout=_TIMEOUT_MS)
    return page


def app(work: Path) -> Rows:
    """Time a run in the app against the `trace` command.

    Both sides have their models loaded already, by a first round that does not count.
    """
    command = partial(build(), standalone_mode=False)
    with servers.app(work, "--max-new-tokens", _TOKENS) as server, _chromium() as browser:
        page = _open(browser, server.url)
        for name, rounds in (("arithmetic", 20), ("prose", 6)):
            text = example(name).prompt.text
            words = ["trace", "--prompt", text, "--max-new-tokens", _TOKENS, "--out", f"{work}/t"]
            page.get_by_label("Prompt", exact=True).fill(text)
            app_times = []
            command_times = []
            for _ in range(1 + rounds):
                app_times.append(page.evaluate(_RUN))
                time.sleep(2)  # the page is still drawing its charts
                with redirect_stdout(io.StringIO()):
                    command_times.append(seconds(partial(command, words)))
            mean_seconds = sum(command_times[1:]) / rounds
            yield (
                f"The app over the command line, a run of {mean_seconds:.0f} s",
                ratio(app_times[1:], command_times[1:]),
            )


def idle(work: Path) -> Rows:
    """Measure the processor time that the app and its browser use while nobody touches the page."""
    with servers.app(work) as server, _chromium() as browser:
        page = _open(browser, server.url)
        page.wait_for_timeout(1000 * _SETTLING_SECONDS)
        sides = {"the app": [psutil.Process(server.pid)], "Chromium": _chromium_processes()}
        before = {side: _processor_seconds(processes) for side, processes in sides.items()}
        page.wait_for_timeout(1000 * _IDLE_SECONDS)
        shares = {
            side: (_processor_seconds(processes) - before[side]) / _IDLE_SECONDS
            for side, processes in sides.items()
        }
    parts = ", ".join(f"{side} {share:.1%}" for side, share in shares.items())
    yield "An idle page, share of one core", f"{sum(shares.values()):.1%}: {parts}"


def _chromium_processes() -> list[psutil.Process]:
    descendants = psutil.Process().children(recursive=True)
    return [process for process in descendants if "chrom" in process.name()]


def _processor_seconds(processes: Sequence[psutil.Process]) -> float:
    times = [process.cpu_times() for process in processes]
    return sum(spent.user + spent.system for spent in times)


def viewer(work: Path) -> Rows:
    """Time the viewer on a long answer against a short one.

    Each round of opening takes copies that the app has not shown yet, but whose tables exist.
    """
    runs = work / "answers"
    copies = _copies_of_both_answers(work, runs, count=2 * _OPENING_ROUNDS)
    steps = _build_tables(runs)
    sizes = f"{steps[LONG_ANSWER]:,} steps over {steps[SHORT_ANSWER]}"
    with (
        servers.app(work / "app", "--view-only", runs, DFLASH2_LENS_CACHE=str(work)) as server,
        _chromium() as browser,
    ):
        from_link = partial(_ms_from_link, browser, server.url)
        from_link("example-prose")  # warms up
        times = _long_then_short(from_link, copies[:_OPENING_ROUNDS])
        yield f"The first lattice from a link, {sizes}", _long_over_short(times)

        page = _open(browser, server.url + "#run=example-code")
        times = _long_then_short(partial(_ms_in_open_page, page), copies[_OPENING_ROUNDS:])
        yield f"The first lattice in an open page, {sizes}", _long_over_short(times)
        page.close()

        long_run, short_run = copies[0]
        long_page = _open(browser, f"{server.url}#run={long_run}")
        short_page = _open(browser, f"{server.url}#run={short_run}")
        time.sleep(5)
        rounds = [(long_page, short_page)] * (1 + _MOVING_ROUNDS)
        for name, far in (("The next step", False), ("A step far away", True)):
            times = _long_then_short(partial(_ms_a_move, far=far), rounds)
            yield f"{name}, {sizes}", _long_over_short(times[1:])


def _copies_of_both_answers(work: Path, runs: Path, count: int) -> list[tuple[str, str]]:
    """Save each answer as so many runs, and return their ids in pairs of a long and a short."""
    for tokens in (LONG_ANSWER, SHORT_ANSWER):
        source = tiny_trace(work, tokens)
        for copy in range(count):
            folder = runs / f"{tokens}-{copy}"
            folder.mkdir(parents=True)
            (folder / "0000.json").hardlink_to(source)
    time.sleep(SETTLED_SECONDS)
    ids = tracing.list_runs(runs).set_index("name")["id"]
    return [(ids[f"{LONG_ANSWER}-{copy}"], ids[f"{SHORT_ANSWER}-{copy}"]) for copy in range(count)]


def _build_tables(runs: Path) -> dict[int, int]:
    """Summarise every copy, which caches its tables. Return each answer's steps by its tokens."""
    steps = {}
    for name in tracing.list_runs(runs)["name"]:
        tokens = int(name.partition("-")[0])
        steps[tokens] = tracing.summarize(runs / name).steps
    return steps


def _ms_from_link(browser: Browser, url: str, run_id: str) -> float:
    started = time.perf_counter()
    page = _open(browser, f"{url}#run={run_id}&step=50")
    elapsed = time.perf_counter() - started
    page.close()
    return 1000 * elapsed


def _ms_in_open_page(page: Page, run_id: str) -> float:
    page.evaluate("location.hash = 'run=example-code&step=0'")
    time.sleep(3)
    return page.evaluate(_OPEN, run_id)


def _ms_a_move(page: Page, far: bool) -> float:
    return page.evaluate(_MOVE, [far, _MOVES_A_ROUND])


def _long_then_short(
    measure: Callable[[Side], float], rounds: Sequence[tuple[Side, Side]]
) -> list[tuple[float, float]]:
    return [(measure(long), measure(short)) for long, short in rounds]


def _long_over_short(times: list[tuple[float, float]]) -> str:
    long, short = zip(*times, strict=True)
    mean_long = sum(long) / len(long)
    mean_short = sum(short) / len(short)
    return f"{ratio(long, short)}: {mean_long:.0f} ms over {mean_short:.0f} ms"
