"""How a run is named in the page."""

from dflash2.proposers import METHODS
from tracing.format.trace import Run

_METHOD_NAMES = {name: method.title for name, method in METHODS.items()} | {
    "eagle3": "EAGLE-3",
    "mtp": "MTP",
    "plain": "Plain decoding",
}


def method_name(method: str) -> str:
    return _METHOD_NAMES.get(method, method)


def part_name(ablation: str) -> str:
    return (
        "the convolution" if ablation == "convolution" else f"target {ablation.replace(':', ' ')}"
    )


def described(run: Run, kind: str) -> str:
    """The method, the target, and whatever is not as usual."""
    temperature = run.sampling.temperature
    words = [method_name(run.method) + " replay" * (kind == "replay")]
    words += [
        run.target.name.rpartition("/")[2],
        f"temperature {temperature:g}" if temperature else "greedy",
    ]
    sampling = run.sampling
    if sampling.presence_penalty or sampling.frequency_penalty or sampling.repetition_penalty != 1:
        words.append("with penalties")
    if not run.selector:
        words += ["selector off"] * run.candidate_walk
        words += ["Markov term off"] * bool(run.drafter_settings.get("markov_rank"))
    words += [f"without {part_name(run.ablation)}"] if run.ablation else []
    words += [f"verifies {run.verified} of {run.slots}"] * (run.verified < run.slots)
    words += [run.engine] * (run.engine != "transformers")
    return " · ".join(words)
