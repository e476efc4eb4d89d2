"""The doctor on planted faults and on sound runs: python -m benchmarks.faults PROMPTS PART OUT

PROMPTS is a folder with gsm8k-test-200.jsonl, humaneval.jsonl and self-instruct.jsonl. PART is
`tuning`, `report` or `further`, and no two of them use the same prompt. The report has more kinds
of fault than the tuning. The last part has only other kinds, and no sound runs.
Each case is saved in OUT as it ends, so it resumes. With `0/2` or `1/2` after OUT, two processes
share the work.
"""

import json
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import Any

import tracing
from dflash2.atomic import write
from tests.planted import DRAFTERS, FAULTS, FURTHER, HELD_OUT, Fault, planted
from tracing.bundled.assets import asset
from tracing.engines.model_cache import MODELS
from tracing.features.doctor.examination import diagnose
from tracing.features.doctor.experiment import conclusion
from tracing.features.doctor.finding import Evidence
from tracing.features.doctor.probing.search import experiment
from tracing.features.doctor.verdict import verdict
from tracing.request.options import options_from
from tracing.request.prompt_files import read_prompts
from tracing.runs.tables.trace_set import open_set

Case = dict[str, Any]
_SOUND_RUNS = 100
_COSTLY = 0.8
_FILLER = Path(__file__).with_name("general-prompts.txt")


def prompts(folder: Path, part: str) -> dict[str, list[str]]:
    """None that the demo drafters were trained on."""

    def texts(path: Path) -> list[str]:
        return [request.text for request in read_prompts(path)]

    sums, code = texts(folder / "gsm8k-test-200.jsonl"), texts(folder / "humaneval.jsonl")[130:]
    if part == "further":
        return {"arithmetic": sums[100:180]}
    if part == "tuning":
        prose = texts(folder / "self-instruct.jsonl")[340:]
        return {"arithmetic": sums[:100], "code": code[::2], "prose": prose}
    prose = texts(asset("general-prompts.txt"))[24:]
    return {"arithmetic": sums[180:], "code": code[1::2], "prose": prose}


def examined(trace: tracing.Trace) -> Case:
    one, options = open_set(trace), options_from(trace, {})
    with MODELS.pytorch(options) as engine:
        result = experiment(engine, [trace], options)
    alone, probed, easy = diagnose(one), [conclusion(result)], Evidence(one).predictable
    return {
        "length": tracing.summarize(trace).acceptance_length,
        "alone": [x.code for x in alone if x.severity != "note"],
        "probed": [x.code for x in probed if x.severity != "note"],
        "fix": next((x.fix for x in probed if x.fix), None),
        "verdicts": [verdict(found, one).kind for found in (alone, alone + probed)],
        "predictable": [int(easy.drafted_favourite.sum()), len(easy)],
        "experiment": asdict(result),
    }


def sound(texts: dict[str, list[str]], number: int) -> Case:
    """Kinds, drafters, lengths and sampling take turns at rates that share no factor."""
    kind = ("arithmetic", "code", "prose", "arithmetic", "prose")[number % 5]
    options = {"drafter": DRAFTERS[number % 3], "seed": number}
    options["max_new_tokens"] = (48, 16, 64, 32, 64, 24, 192)[number % 7]
    options |= {"temperature": 0.8, "top_p": 0.95} if number % 4 == 3 else {}
    text = texts[kind][(number // 5 * 2 + (number % 5 > 2)) % len(texts[kind])]
    return {"kind": kind} | examined(tracing.record(text, **options))


@cache
def answer(text: str) -> str:
    return tracing.record(text, max_new_tokens=96).output.text


@cache
def sound_length(text: str, drafter: str) -> float | None:
    well = tracing.replay(prompt=text, completion=answer(text), drafter=drafter)
    return tracing.summarize(well).acceptance_length


def faulty(texts: dict[str, list[str]], fault: Fault, drafter: str, number: int) -> Case:
    """The drafter walks along the target's greedy answer, which gives a real run's steps."""
    text = texts["arithmetic"][number % 12]
    with tempfile.TemporaryDirectory() as folder:
        options = planted(fault, drafter, Path(folder))
        asked = fault.prompt(text, [x.text for x in read_prompts(_FILLER)][::2])
        if fault.runs:
            trace = tracing.record(asked, max_new_tokens=64, **options)
        else:
            trace = tracing.replay(prompt=asked, completion=answer(text), **options)
        found = examined(trace)
    right = fault.right(drafter)
    return found | {
        "fault": fault.name,
        "right": right,
        "sound": sound_length(text, drafter),
    }


def cases(folder: Path, part: str) -> Iterator[tuple[str, Callable[[], Case]]]:
    texts = prompts(folder, part)
    faults = {"tuning": FAULTS, "report": FAULTS + HELD_OUT, "further": FURTHER}[part]
    pairs = [(one, drafter) for drafter in DRAFTERS for one in faults if drafter in one.drafters]
    for number, (fault, drafter) in enumerate(pairs):
        yield f"{drafter} {fault.name}", partial(faulty, texts, fault, drafter, number)
    for number in range(0 if part == "further" else _SOUND_RUNS):
        yield f"sound {number}", partial(sound, texts, number)


def report(done: list[Case]) -> None:
    faults, well = [x for x in done if "fault" in x], [x for x in done if "fault" not in x]
    costly = [x for x in faults if x["length"] <= _COSTLY * x["sound"]]
    mendable, fixed = [x for x in costly if x["right"]], [x for x in done if x["fix"]]
    rows = {
        "Costly faults with a warning, from the trace alone": (costly, lambda x: x["alone"]),
        "The same with the probe": (costly, lambda x: x["alone"] or x["probed"]),
        "Mendable ones with the right fix": (mendable, lambda x: x["fix"] == x["right"]),
        "Fixes that are wrong": (fixed, lambda x: x["fix"] != x.get("right")),
        "Sound runs with a warning, from the trace alone": (well, lambda x: x["alone"]),
        "Sound runs with a warning, with the probe": (well, lambda x: x["alone"] or x["probed"]),
    }
    print(f"{len({x['fault'] for x in faults})} kinds of fault in {len(faults)} cases")
    for name, (among, holds) in rows.items():
        print(f"| {name} | {sum(bool(holds(x)) for x in among)} of {len(among)} |")


def main(folder: str, part: str, out: str, share: str = "0/1") -> None:
    own, of = map(int, share.split("/"))
    for number, (name, case) in enumerate(cases(Path(folder), part)):
        if number % of == own and not (path := Path(out, part, f"{name}.json")).exists():
            write(path, json.dumps(case()).encode())
    report([json.loads(path.read_text()) for path in Path(out, part).glob("*.json")])


if __name__ == "__main__":
    warnings.simplefilter("ignore", tracing.RequestWarning)
    main(*sys.argv[1:])
