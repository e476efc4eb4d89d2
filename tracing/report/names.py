"""How a run is named in the page."""

from dflash2.proposers import METHODS
from tracing.engines.vllm.draft_options import temperature_scale
from tracing.format.trace import Run

BETWEEN_PARTS = " · "
_METHOD_NAMES = {name: method.title for name, method in METHODS.items()} | {
    "eagle3": "EAGLE-3",
    "mtp": "MTP",
    "plain": "Plain decoding",
}


def method_name(method: str) -> str:
    return _METHOD_NAMES.get(method, method)


def part_name(ablation: str) -> str:
    """The part that an ablation switches off, as it is named in a sentence."""
    if ablation == "convolution":
        return "the convolution"
    return f"target {ablation.replace(':', ' ')}"


def pair_scorer(run: Run) -> str:
    """The part of a drafter that scores a token by the one before it, as the glossary names it."""
    return "selector" if run.candidate_walk else "Markov term"


def precision_of(run: Run) -> str:
    """A run's precision in a sentence, with the target's quantisation if it has one."""
    if quantization := run.target.quantization_name:
        return f"{run.dtype} with the target quantised ({quantization})"
    return run.dtype


def described(run: Run, kind: str) -> str:
    """A run in one line: the method, the target, and whatever is not as usual."""
    return BETWEEN_PARTS.join(description_parts(run, kind))


def description_parts(run: Run, kind: str) -> list[str]:
    """The phrases that make up a run's line."""
    sampling = run.sampling
    method = method_name(run.method)
    words = [
        f"{method} replay" if kind == "replay" else method,
        run.target.name.rpartition("/")[2],
        f"temperature {sampling.temperature:g}" if sampling.temperature else "greedy",
    ]
    if (scale := temperature_scale(run)) != 1:
        words.append(f"drafts at {scale:g} times that temperature")
    if sampling.presence_penalty or sampling.frequency_penalty or sampling.repetition_penalty != 1:
        words.append("with penalties")
    if not run.selector:
        if run.candidate_walk:
            words.append("selector off")
        if run.drafter_settings.get("markov_rank"):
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
