"""What a large set costs to analyse, in memory and in time."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import tracing
from benchmarks.lengths import tiny_pair
from benchmarks.timing import Rows, in_turns, peak_kib, ratio, seconds
from tests import servers
from tests.visitor import Visitor
from tracing.format.disk import SETTLED_SECONDS

DISTINCT = 48  # more than one cached file usually holds, so that repeats do not shrink it
COMMANDS = ("doctor", "whatif", "compare", "serve")
_WITH_PEAK = """
import atexit, sys
from benchmarks.timing import peak_kib
from tracing.cli.main import main
atexit.register(lambda: print(peak_kib(), file=sys.stderr))
main()
"""


def two_sets(work: Path, traces: int, steps: int) -> tuple[Path, Path]:
    """A run of tiny random models, with 7 slots of 16 candidates, and its replay with no selector.

    Past the first traces the files are links to those, which the analyses cannot tell.
    """
    pool, sides = work / f"pool-{steps}", [work / f"{x}-{traces}-{steps}" for x in "ab"]
    if not pool.exists():
        for n in range(DISTINCT):
            trace = tracing.record(
                f"Prompt {n}", max_new_tokens=steps + 1, seed=n, **tiny_pair(work)
            )
            trace.save(pool / f"a{n}.json")
            tracing.replay(trace, selector=False).save(pool / f"b{n}.json")
    for side in (side for side in sides if not side.exists()):
        side.mkdir()
        for n in range(traces):
            os.link(pool / f"{side.name[0]}{n % DISTINCT}.json", side / f"{n:04}.json")
        time.sleep(SETTLED_SECONDS)
    return sides[0], sides[1]


def memory(work: Path) -> Rows:
    """Each command has a process of its own, and an empty cache."""
    few, many = (two_sets(work, count, 100) for count in (20, 200))
    for command in COMMANDS:
        a, b = (_peak_gb(work, command, *sides) for sides in (many, few))
        yield (
            f"Peak memory of {command}, 200 traces over 20",
            f"{a / b:.2f} ({a:.2f} GB over {b:.2f})",
        )


def published_size(work: Path) -> Rows:
    run, replay = two_sets(work, 1319, 300)
    with patch.dict(os.environ, DFLASH2_LENS_CACHE=tempfile.mkdtemp(dir=work)):
        first, second = (seconds(lambda: tracing.doctor(run)) for _ in range(2))
        steps = tracing.summarize(run).steps
    yield (
        f"A first doctor over a second, 1,319 traces and {steps:,} steps",
        f"{first / second:.1f} ({first:.0f} s over {second:.1f})",
    )
    for command in COMMANDS:
        yield f"Peak memory of {command} on them", f"{_peak_gb(work, command, run, replay):.2f} GB"


def first_pass(work: Path) -> Rows:
    run, _ = two_sets(work, 200, 100)

    def with_an_empty_cache() -> None:
        with patch.dict(os.environ, DFLASH2_LENS_CACHE=tempfile.mkdtemp(dir=work)):
            tracing.summarize(run)

    def only_parsed() -> None:
        for path in run.iterdir():
            with path.open("rb") as file:
                json.load(file)

    times = in_turns(with_an_empty_cache, only_parsed, rounds=4)
    yield "A first pass over 200 traces, over json.load", ratio(*times)


def _peak_gb(work: Path, command: str, run: Path, replay: Path) -> float:
    own = Path(tempfile.mkdtemp(dir=work))
    if command == "serve":  # with the set's own page drawn, and one of its traces
        with servers.app(own, run) as process:
            visitor = Visitor(process.url)
            for call in ("whole_set", "whatif", "trace"):
                visitor.call(call, scope=visitor.call("site")["start"])
            return peak_kib(process.pid) * 1024 / 1e9
    words = [sys.executable, "-c", _WITH_PEAK, command, run, *[replay] * (command == "compare")]
    environment = os.environ | {"DFLASH2_LENS_CACHE": str(own)}
    done = subprocess.run(words, env=environment, capture_output=True, text=True, check=True)
    return int(done.stderr.split()[-1]) * 1024 / 1e9
