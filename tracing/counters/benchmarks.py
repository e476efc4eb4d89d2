"""The counts at the end of a benchmark, such as `vllm bench serve`: printed, or saved as JSON."""

import re
from typing import Any

from tracing.counters.ledger import Ledger
from tracing.counters.readings import LLAMA_CPP, SGLANG, VLLM, CounterFile
from tracing.counters.stated import Rounded, Stated
from tracing.format.trace import MAX_SLOTS

# By its printed label: each figure's name, and the engine if only one prints that label.
_LABELS = {
    "Successful requests": ("requests", None),
    "Total generated tokens": ("generated", None),
    # vllm bench serve
    "Acceptance rate (%)": ("percent", VLLM),
    "Acceptance length": ("length", VLLM),
    "Drafts": ("steps", VLLM),
    "Draft tokens": ("drafted", VLLM),
    "Verified tokens": ("verified", VLLM),
    "Accepted tokens": ("accepted", VLLM),
    # vLLM's example of offline inference
    "total_num_output_tokens": ("generated", None),
    "num_drafts": ("steps", VLLM),
    "num_draft_tokens": ("drafted", VLLM),
    "num_accepted_tokens": ("accepted", VLLM),
    "mean acceptance length": ("length", VLLM),
    # SGLang's bench_serving
    "Accept length": ("length", SGLANG),
    # llama-speculative
    "n_predict": ("tokens", None),
    "n_drafted": ("drafted", LLAMA_CPP),
    "n_accept": ("accepted", LLAMA_CPP),
}
_SAVED_KEYS = {
    "completed": "requests",
    "total_output_tokens": "generated",
    "spec_decode_num_drafts": "steps",
    "spec_decode_draft_tokens": "drafted",
    "spec_decode_verified_tokens": "verified",
    "spec_decode_accepted_tokens": "accepted",
}
RESULT_KEYS = ('"spec_decode_num_drafts"', '"accept_length"')  # a saved result has one of these
WORDS = (*_LABELS, "Position ", "acceptance at token", "Benchmark Result")
_NUMBER = r"(\d{1,15}(?:\.\d{1,17})?)\s*$"
# A figure stands alone on its line, but for a prefix that does not end in a word.
_START = r"(?:^|[^\w\s,]|\d|\bI)\s{0,40}"
_ANY_LABEL = "|".join(map(re.escape, _LABELS))
_FIGURE = re.compile(rf"{_START}({_ANY_LABEL})(?::|(?<!length) +=) *{_NUMBER}")
_SLOT = re.compile(rf"(Position|acceptance at token) (\d{{1,3}}): *{_NUMBER}")


class BenchmarkOutput:
    """Makes a reading of each printed result. A label that comes again begins the next."""

    def __init__(self) -> None:
        self._ledger = Ledger("benchmark", "run")
        self._engine: str | None = None
        self._figures: dict[str, str] = {}
        self._survival: list[Rounded] = []

    def feed(self, line: str) -> None:
        if "Benchmark Result" in line:
            self._end_run()
        elif not line.rstrip()[-1:].isdecimal():
            return
        elif match := _SLOT.search(line):
            label, slot, share = match.groups()
            if int(slot) == len(self._survival) < MAX_SLOTS:
                self._survival.append(Rounded.parse(share, 0.01 if label == "Position" else 1))
        elif match := _FIGURE.search(line):
            name, engine = _LABELS[match[1]]
            if name in self._figures:
                self._end_run()
            self._figures[name] = match[2]
            self._engine = engine or self._engine

    def finish(self) -> CounterFile | None:
        self._end_run()
        return self._ledger.finish()

    def _end_run(self) -> None:
        figures = self._figures
        if self._engine and ("length" in figures or {"drafted", "accepted"} <= figures.keys()):
            counts = {name: float(text) for name, text in figures.items()}
            stated = _stated(self._engine, counts, self._ledger.count + 1)
            if "length" in figures:
                stated.length = Rounded.parse(figures["length"])
            if "percent" in figures:
                stated.rate = Rounded.parse(figures["percent"], 0.01)
            stated.survival = self._survival or None
            self._ledger.add(stated)
        self._engine = None
        self._figures = {}
        self._survival = []


def stated_in_result(result: dict[str, Any], run: int) -> Stated | None:
    """The figures in a benchmark's saved result; None if it is none, or has nothing on drafts."""
    if "completed" not in result and "spec_decode_num_drafts" not in result:
        return None
    counts = {name: result[key] for key, name in _SAVED_KEYS.items() if _is_number(result.get(key))}
    if "steps" in counts:
        stated = _stated(VLLM, counts, run)
        shares = result.get("spec_decode_per_position_acceptance_rates")
        if isinstance(shares, list) and all(map(_is_number, shares)):
            stated.survival = [_saved(share) for share in shares[:MAX_SLOTS]] or None
        length = result.get("spec_decode_acceptance_length")
    elif _is_number(length := result.get("accept_length")):
        stated = _stated(SGLANG, counts, run)
    else:
        return None
    if isinstance(length, int | float) and _is_number(length):
        stated.length = _saved(length)
    return stated


def _stated(engine: str, counts: dict[str, float], run: int) -> Stated:
    stated = Stated(
        engine,
        (f"run {run}",),
        steps=counts.get("steps"),
        drafted=counts.get("drafted"),
        verified=counts.get("verified"),
        accepted=counts.get("accepted"),
        tokens=counts.get("tokens"),
        every_step_drafts=engine == SGLANG,
    )
    if "generated" in counts:  # by the client's count, while the drafts are by the server's
        stated.tokens = counts["generated"] - counts.get("requests", 0)
        stated.tokens_are_exact = False
    return stated


def _saved(ratio: float) -> Rounded:
    """A ratio from JSON, which is exact unless someone has rounded it."""
    return Rounded.parse(f"{ratio:.6f}".rstrip("0").ljust(4, "0"))


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < 1e15
