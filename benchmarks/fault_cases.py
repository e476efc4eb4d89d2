"""A case of the fault bench, and the cases on the demo pair."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import tracing
from benchmarks.split_prompts import CODE_TRAINED, GENERAL_TRAINED
from tests.planted import DRAFTERS, FAULTS, FURTHER, HELD_OUT, Fault, planted
from tracing.bundled.assets import asset
from tracing.engines.model_cache import MODELS
from tracing.features.doctor.experiment import Experiment
from tracing.features.doctor.probing.sample import Sample
from tracing.features.doctor.probing.search import experiment
from tracing.format.trace import Trace
from tracing.kinds.reading import read_prompts
from tracing.request.options import options_from
from tracing.runs.tables.trace_set import open_set

_FAULTS_OF_PART = {"tuning": FAULTS, "report": FAULTS + HELD_OUT, "further": FURTHER}
_SOUND_RUNS = 100
_PROMPTS_OF_FAULTS = 12
_FILLER = Path(__file__).with_name("general-prompts.txt")

# What sound runs take in turn. The periods, with that of the three drafters, share no factor.
_KINDS = ("arithmetic", "code", "prose", "arithmetic", "prose")
_LENGTHS = (48, 16, 64, 32, 64, 24, 192)
_SAMPLINGS: tuple[dict[str, float], ...] = ({}, {}, {}, {"temperature": 0.8, "top_p": 0.95})


@dataclass(frozen=True)
class Truth:
    """What the bench knows of a case, and the doctor does not."""

    fault: str | None = None
    right_fix: dict[str, Any] | None = None
    sound_length: float | None = None  # the tokens a step on the same text, with no fault


@dataclass(frozen=True)
class Case:
    """All that needs a model. The doctor's findings can be worked out from it again."""

    traces: list[Trace]
    experiment: Experiment | None  # None if the probe does not take this method
    truth: Truth


Cases = Iterator[tuple[str, Callable[[], Case]]]  # each one's name, and the function that runs it
Prompts = dict[str, list[str]]  # by kind


def probed(traces: list[Trace], truth: Truth) -> Case:
    """Return the case of these traces, with the experiment that a probe runs on them."""
    chosen = Sample.worst_of(open_set(traces)).traces
    options = options_from(chosen[0], {})
    with MODELS.pytorch(options) as engine:
        return Case(traces, experiment(engine, chosen, options), truth)


def prompts(folder: Path, part: str) -> Prompts:
    """Return a part's prompts, none of which the demo drafters were trained on."""
    arithmetic = texts_in(folder / "gsm8k-test-200.jsonl")
    code = texts_in(folder / "humaneval.jsonl")[CODE_TRAINED:]
    if part == "further":
        return {"arithmetic": arithmetic[100:180]}
    if part == "tuning":
        prose = texts_in(folder / "self-instruct.jsonl")[GENERAL_TRAINED:]
        return {"arithmetic": arithmetic[:100], "code": code[::2], "prose": prose}
    prose = texts_in(asset("general-prompts.txt"))[24:]
    return {"arithmetic": arithmetic[180:], "code": code[1::2], "prose": prose}


def texts_in(path: Path) -> list[str]:
    return [request.text for request in read_prompts(path)]


def sound_case(texts: Prompts, number: int) -> Case:
    """Probe a run with no fault, whose prompt and options follow from its number."""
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
    return probed([trace], Truth())


@cache
def greedy_answer(text: str) -> str:
    return tracing.record(text, max_new_tokens=96).output.text


@cache
def sound_length(text: str, drafter: str) -> float | None:
    """Return the drafter's tokens a step along the greedy answer, with no fault planted."""
    trace = tracing.replay(prompt=text, completion=greedy_answer(text), drafter=drafter)
    return tracing.summarize(trace).acceptance_length


def faulty_case(texts: Prompts, fault: Fault, drafter: str, number: int) -> Case:
    """Probe a trace with a planted fault.

    Unless the fault changes the answer, the drafter walks along the target's greedy one, which
    gives a real run's steps.
    """
    text = texts["arithmetic"][number % _PROMPTS_OF_FAULTS]
    with tempfile.TemporaryDirectory() as folder:
        options = planted(fault, drafter, Path(folder))
        prompt = fault.prompt(text, texts_in(_FILLER)[::2])
        if fault.runs:
            trace = tracing.record(prompt, max_new_tokens=64, **options)
        else:
            trace = tracing.replay(prompt=prompt, completion=greedy_answer(text), **options)
        truth = Truth(fault.name, fault.right(drafter), sound_length(text, drafter))
        return probed([trace], truth)


def demo_cases(folder: Path, part: str) -> Cases:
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
