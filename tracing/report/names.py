"""How a run is named in the page."""

from collections.abc import Sequence

from dflash2.proposers import METHODS
from tracing.engines.vllm.draft_options import temperature_scale
from tracing.format.trace import Run
from tracing.request.method_again import MethodState, method_of, what_differs
from tracing.request.own_method import names_a_method

BETWEEN_PARTS = " · "
_METHOD_NAMES = {name: method.title for name, method in METHODS.items()} | {
    "eagle3": "EAGLE-3",
    "mtp": "MTP",
    "plain": "Plain decoding",
}


def method_name(run: Run) -> str:
    """What to call a run's method. A user's own goes by its name, unless that was redacted."""
    if run.is_own_method:
        name = method_of(run) or ""
        return name if names_a_method(name) else "A user's own method"
    return _METHOD_NAMES.get(run.method, run.method)


def telling_names(runs: Sequence[Run]) -> list[str]:
    """Each run's `method_name`, with what tells it from other runs of the same own method."""
    names = list(map(method_name, runs))
    told = []
    for name, run in zip(names, runs, strict=True):
        namesakes = [MethodState.of(other) for other in runs if method_name(other) == name]
        marks = what_differs(MethodState.of(run), namesakes) if run.is_own_method else []
        told.append(", ".join([name, *marks]))
    return told


def part_name(ablation: str) -> str:
    """The part that an ablation switches off, as it is named in a sentence."""
    if ablation == "convolution":
        return "the convolution"
    return f"target {ablation.replace(':', ' ')}"


def pair_scorer(run: Run) -> str:
    """The part of a drafter that scores a token by the one before it, as the glossary names it."""
    return "selector" if run.candidate_walk or run.is_own_method else "Markov term"


def precision_of(run: Run) -> str:
    """A run's precision in a sentence, with the target's quantisation if it has one."""
    if quantization := run.target.quantization_name:
        return f"{run.dtype} with the target quantised ({quantization})"
    return run.dtype


def described(run: Run, kind: str) -> str:
    """A run in one line: the method, the target, and whatever is not as usual."""
    return BETWEEN_PARTS.join(description_parts(run, kind))


def description_parts(run: Run, kind: str, method: str = "") -> list[str]:
    """The phrases that make up a run's line. `method` stands in for its method's name."""
    sampling = run.sampling
    method = method or method_name(run)
    if kind == "replay":
        method = f"replay by {method}" if run.is_own_method else f"{method} replay"
    words = [
        method,
        run.target.name.rpartition("/")[2],
        f"temperature {sampling.temperature:g}" if sampling.temperature else "greedy",
    ]
    if (scale := temperature_scale(run)) != 1:
        words.append(f"drafts at {scale:g} times that temperature")
    if sampling.presence_penalty or sampling.frequency_penalty or sampling.repetition_penalty != 1:
        words.append("with penalties")
    if not run.selector:
        if run.candidate_walk or run.is_own_method:
            words.append("selector off")
        elif run.drafter_settings.get("markov_rank"):
            words.append("Markov term off")
    if run.ablation:
        words.append(f"without {part_name(run.ablation)}")
    if run.verified < run.slots:
        words.append(f"verifies {run.verified} of {run.slots} drafts")
    if run.target.quantization:
        words.append(f"target in {run.target.quantization_format or run.target.quantization}")
    if run.engine != "transformers":
        words.append(run.engine)
    return words
