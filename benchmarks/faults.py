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
from benchmarks.split_prompts import CODE_TRAINED, GENERAL_TRAINED
from dflash2.atomic import write
from tests.planted import DRAFTERS, FAULTS, FURTHER, HELD_OUT, Fault, planted
from tracing.bundled.assets import asset
from tracing.engines.model_cache import MODELS
from tracing.features.doctor.examination import diagnose
from tracing.features.doctor.finding import Evidence, Finding
from tracing.features.doctor.probing.conclusion import conclusion
from tracing.features.doctor.probing.search import experiment
from tracing.features.doctor.verdict import verdict
from tracing.kinds.reading import read_prompts
from tracing.request.options import options_from
from tracing.runs.tables.trace_set import open_set

Case = dict[str, Any]  # as it is saved
Prompts = dict[str, list[str]]  # by kind

_FAULTS_OF_PART = {"tuning": FAULTS, "report": FAULTS + HELD_OUT, "further": FURTHER}
_SOUND_RUNS = 100
_PROMPTS_OF_FAULTS = 12
# A fault is costly if it leaves at most this share of the sound drafter's tokens a step.
_COSTLY_SHARE = 0.8
_FILLER = Path(__file__).with_name("general-prompts.txt")

# What sound runs take in turn. The periods, with that of the three drafters, share no factor.
_KINDS = ("arithmetic", "code", "prose", "arithmetic", "prose")
_LENGTHS = (48, 16, 64, 32, 64, 24, 192)
_SAMPLINGS: tuple[dict[str, float], ...] = ({}, {}, {}, {"temperature": 0.8, "top_p": 0.95})


def prompts(folder: Path, part: str) -> Prompts:
    """Return a part's prompts, none of which the demo drafters were trained on."""
    arithmetic = _texts(folder / "gsm8k-test-200.jsonl")
    code = _texts(folder / "humaneval.jsonl")[CODE_TRAINED:]
    if part == "further":
        return {"arithmetic": arithmetic[100:180]}
    if part == "tuning":
        prose = _texts(folder / "self-instruct.jsonl")[GENERAL_TRAINED:]
        return {"arithmetic": arithmetic[:100], "code": code[::2], "prose": prose}
    prose = _texts(asset("general-prompts.txt"))[24:]
    return {"arithmetic": arithmetic[180:], "code": code[1::2], "prose": prose}


def _texts(path: Path) -> list[str]:
    return [request.text for request in read_prompts(path)]


def examine(trace: tracing.Trace) -> Case:
    """Return what the doctor says of a trace, from the trace alone and with the probe."""
    traces = open_set(trace)
    options = options_from(trace, {})
    with MODELS.pytorch(options) as engine:
        probe = experiment(engine, [trace], options)
    findings = diagnose(traces)
    probe_finding = conclusion(probe)
    predictable = Evidence(traces).predictable
    return {
        "length": tracing.summarize(trace).acceptance_length,
        "alone": _warning_codes(findings),
        "probed": _warning_codes([probe_finding]),
        "fix": probe_finding.fix or None,
        "verdicts": [
            verdict(findings, traces).kind,
            verdict([*findings, probe_finding], traces).kind,
        ],
        "predictable": [int(predictable.drafted_favourite.sum()), len(predictable)],
        "experiment": asdict(probe),
    }


def _warning_codes(findings: list[Finding]) -> list[str]:
    return [finding.code for finding in findings if finding.severity != "note"]


def sound_case(texts: Prompts, number: int) -> Case:
    """Examine a run with no fault, whose prompt and options follow from its number."""
    cycle, place = divmod(number, len(_KINDS))
    kind = _KINDS[place]
    # A kind comes up to twice in a cycle, each time with a prompt of its own.
    index = 2 * cycle + _KINDS[:place].count(kind)
    options: dict[str, Any] = {
        "drafter": DRAFTERS[number % len(DRAFTERS)],
        "seed": number,
        "max_new_tokens": _LENGTHS[number % len(_LENGTHS)],
        **_SAMPLINGS[number % len(_SAMPLINGS)],
    }
    trace = tracing.record(texts[kind][index % len(texts[kind])], **options)
    return {"kind": kind} | examine(trace)


@cache
def greedy_answer(text: str) -> str:
    return tracing.record(text, max_new_tokens=96).output.text


@cache
def sound_length(text: str, drafter: str) -> float | None:
    """Return the drafter's tokens a step along the greedy answer, with no fault planted."""
    trace = tracing.replay(prompt=text, completion=greedy_answer(text), drafter=drafter)
    return tracing.summarize(trace).acceptance_length


def faulty_case(texts: Prompts, fault: Fault, drafter: str, number: int) -> Case:
    """Examine a trace with a planted fault.

    Unless the fault changes the answer, the drafter walks along the target's greedy one, which
    gives a real run's steps.
    """
    text = texts["arithmetic"][number % _PROMPTS_OF_FAULTS]
    with tempfile.TemporaryDirectory() as folder:
        options = planted(fault, drafter, Path(folder))
        prompt = fault.prompt(text, _texts(_FILLER)[::2])
        if fault.runs:
            trace = tracing.record(prompt, max_new_tokens=64, **options)
        else:
            trace = tracing.replay(prompt=prompt, completion=greedy_answer(text), **options)
        case = examine(trace)
    return case | {
        "fault": fault.name,
        "right": fault.right(drafter),
        "sound": sound_length(text, drafter),
    }


def cases(folder: Path, part: str) -> Iterator[tuple[str, Callable[[], Case]]]:
    """Yield the name of each case in a part, and the function that runs it."""
    texts = prompts(folder, part)
    pairs = []
    for drafter in DRAFTERS:
        pairs += [(fault, drafter) for fault in _FAULTS_OF_PART[part] if drafter in fault.drafters]
    for number, (fault, drafter) in enumerate(pairs):
        yield f"{drafter} {fault.name}", partial(faulty_case, texts, fault, drafter, number)
    if part != "further":
        for number in range(_SOUND_RUNS):
            yield f"sound {number}", partial(sound_case, texts, number)


def _warns_alone(case: Case) -> bool:
    return bool(case["alone"])


def _warns_with_probe(case: Case) -> bool:
    return bool(case["alone"] or case["probed"])


def _fix_is_right(case: Case) -> bool:
    return case["fix"] == case.get("right")


def report(finished: list[Case]) -> None:
    """Print how often the doctor warned, and how often its fix was the right one."""
    faulty = [case for case in finished if "fault" in case]
    sound = [case for case in finished if "fault" not in case]
    costly = [case for case in faulty if case["length"] <= _COSTLY_SHARE * case["sound"]]
    mendable = [case for case in costly if case["right"]]
    with_a_fix = [case for case in finished if case["fix"]]
    print(f"{len({case['fault'] for case in faulty})} kinds of fault in {len(faulty)} cases")
    _print_row("Costly faults with a warning, from the trace alone", costly, _warns_alone)
    _print_row("The same with the probe", costly, _warns_with_probe)
    _print_row("Mendable ones with the right fix", mendable, _fix_is_right)
    _print_row("Fixes that are wrong", with_a_fix, lambda case: not _fix_is_right(case))
    _print_row("Sound runs with a warning, from the trace alone", sound, _warns_alone)
    _print_row("Sound runs with a warning, with the probe", sound, _warns_with_probe)


def _print_row(label: str, among: list[Case], holds: Callable[[Case], bool]) -> None:
    print(f"| {label} | {sum(map(holds, among))} of {len(among)} |")


def main(folder: str, part: str, out: str, share: str = "0/1") -> None:
    """Run this process's share of the cases that are not saved yet, and report on all saved."""
    this_process, processes = map(int, share.split("/"))
    for number, (name, run_case) in enumerate(cases(Path(folder), part)):
        path = Path(out, part, f"{name}.json")
        if number % processes == this_process and not path.exists():
            write(path, json.dumps(run_case()).encode())
    report([json.loads(path.read_text()) for path in Path(out, part).glob("*.json")])


if __name__ == "__main__":
    warnings.simplefilter("ignore", tracing.RequestWarning)
    main(*sys.argv[1:])
