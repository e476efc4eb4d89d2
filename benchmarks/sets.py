"""What a large set costs to analyse, in memory and in time."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import tracing
from benchmarks.lengths import tiny_pair
from benchmarks.timing import Rows, empty_cache, in_turns, peak_kib, ratio, seconds
from tests import servers
from tests.visitor import Visitor
from tracing.format.disk import SETTLED_SECONDS

# More traces than one cached file usually holds, so that repeats do not shrink it.
DISTINCT_TRACES = 48
COMMANDS = ("doctor", "whatif", "compare", "serve")
_MAIN_THAT_PRINTS_ITS_PEAK = """
import atexit, sys
from benchmarks.timing import peak_kib
from tracing.cli.main import main
atexit.register(lambda: print(peak_kib(), file=sys.stderr))
main()
"""


class Sets(NamedTuple):
    """The folders of a run and of its replay with no selector."""

    run: Path
    replay: Path


def two_sets(work: Path, traces: int, steps: int) -> Sets:
    """Return a run of tiny random models, with 7 slots of 16 candidates, and its replay.

    Past the first traces the files are links to those, which the analyses cannot tell.
    """
    pool = work / f"pool-{steps}"
    if not pool.exists():
        _record_pool(work, pool, steps)
    sets = Sets(work / f"run-{traces}-{steps}", work / f"replay-{traces}-{steps}")
    for kind, folder in (("run", sets.run), ("replay", sets.replay)):
        if folder.exists():
            continue
        folder.mkdir()
        for number in range(traces):
            os.link(pool / f"{kind}-{number % DISTINCT_TRACES}.json", folder / f"{number:04}.json")
        time.sleep(SETTLED_SECONDS)
    return sets


def _record_pool(work: Path, pool: Path, steps: int) -> None:
    for number in range(DISTINCT_TRACES):
        prompt = f"Prompt {number}"
        trace = tracing.record(prompt, max_new_tokens=steps + 1, seed=number, **tiny_pair(work))
        trace.save(pool / f"run-{number}.json")
        tracing.replay(trace, selector=False).save(pool / f"replay-{number}.json")


def memory(work: Path) -> Rows:
    """Measure each command's peak memory on 200 traces against that on 20."""
    few = two_sets(work, traces=20, steps=100)
    many = two_sets(work, traces=200, steps=100)
    for command in COMMANDS:
        peak_of_many = _peak_gb(work, command, many)
        peak_of_few = _peak_gb(work, command, few)
        yield (
            f"Peak memory of {command}, 200 traces over 20",
            f"{peak_of_many / peak_of_few:.2f} ({peak_of_many:.2f} GB over {peak_of_few:.2f})",
        )


def published_size(work: Path) -> Rows:
    """Measure the doctor's time and each command's memory on as many traces as GSM8K's test set."""
    sets = two_sets(work, traces=1319, steps=300)
    with empty_cache(work):
        first = seconds(lambda: tracing.doctor(sets.run))
        second = seconds(lambda: tracing.doctor(sets.run))
        steps = tracing.summarize(sets.run).steps
    yield (
        f"A first doctor over a second, 1,319 traces and {steps:,} steps",
        f"{first / second:.1f} ({first:.0f} s over {second:.1f})",
    )
    for command in COMMANDS:
        yield f"Peak memory of {command} on them", f"{_peak_gb(work, command, sets):.2f} GB"


def first_pass(work: Path) -> Rows:
    """Time the summary of a set that is not cached against only parsing its files."""
    run = two_sets(work, traces=200, steps=100).run

    def summarize() -> None:
        with empty_cache(work):
            tracing.summarize(run)

    def only_parse() -> None:
        for path in run.iterdir():
            with path.open("rb") as file:
                json.load(file)

    times = in_turns(summarize, only_parse, rounds=4)
    yield "A first pass over 200 traces, over json.load", ratio(*times)


def _peak_gb(work: Path, command: str, sets: Sets) -> float:
    """Return the peak memory of a command that has a process of its own, and an empty cache."""
    scratch = Path(tempfile.mkdtemp(dir=work))
    if command == "serve":
        kib = _peak_kib_of_app(scratch, sets.run)
    elif command == "compare":
        kib = _peak_kib_of_command(scratch, command, sets.run, sets.replay)
    else:
        kib = _peak_kib_of_command(scratch, command, sets.run)
    return kib * 1024 / 1e9


def _peak_kib_of_app(scratch: Path, run: Path) -> int:
    """Return the app's peak once it has drawn the set's own page, its what-if and one trace."""
    with servers.app(scratch, run) as process:
        visitor = Visitor(process.url)
        for call in ("whole_set", "whatif", "trace"):
            visitor.call(call, scope=visitor.call("site")["start"])
        return peak_kib(process.pid)


def _peak_kib_of_command(cache: Path, *words: str | Path) -> int:
    process = subprocess.run(
        [sys.executable, "-c", _MAIN_THAT_PRINTS_ITS_PEAK, *words],
        env=os.environ | {"DFLASH2_LENS_CACHE": str(cache)},
        capture_output=True,
        text=True,
        check=True,
    )
    return int(process.stderr.split()[-1])
