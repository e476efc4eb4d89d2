"""The counters that an engine puts in a response."""

from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from tracing.counters.pooling import Tally
from tracing.counters.readings import LLAMA_CPP, SGLANG, VLLM, CounterFile, Reading, survivors
from tracing.format.trace import Counters, Logged

FROM_METRICS = "counters_from_metrics"  # what `trace --server` adds to a response that has none
# A response that has counters has one of these keys.
COUNTER_KEYS = (FROM_METRICS, "num_spec_steps", "spec_verify_ct", "draft_n_accepted")
_MOST_ENGINES_NAMED = 10
_LLAMA_STEPS = (
    "llama.cpp gives no count of steps in a response. They are taken as the tokens after the "
    "first, less the accepted drafts, which also counts a last step that drafted nothing."
)


def body_of(response: dict[str, Any]) -> dict[str, Any]:
    """A response without the wrapper that a batch's output puts around it."""
    return _part(response, "body") or response


def logged_of(body: dict[str, Any]) -> Logged:
    """What a response says of its tokens and its drafts."""
    counts = _part(body, "meta_info") | _part(body, "usage")
    prompt = counts.get("prompt_tokens", body.get("tokens_evaluated"))
    output = counts.get("completion_tokens", body.get("tokens_predicted"))
    if prompt is None and _count(counts.get("input_tokens")) is not None:  # Messages or Responses
        cached = ("cache_read_input_tokens", "cache_creation_input_tokens")  # apart, in Messages
        prompt = sum(_count(counts.get(key)) or 0 for key in ("input_tokens", *cached))
    if output is None:
        output = counts.get("output_tokens")
    choices = body.get("choices")
    if isinstance(choices, list) and len(choices) > 1:  # the counts are of all of them
        return Logged(prompt_tokens=_count(prompt))
    return Logged(
        prompt_tokens=_count(prompt), output_tokens=_count(output), counters=counters_of(body)
    )


def counters_of(body: dict[str, Any]) -> Counters | None:
    """A response's counters, in any engine's form; None if it has none that make sense."""
    try:
        fields = _part(body, FROM_METRICS) or _vllm(body) or _sglang(body) or _llama_cpp(body)
        counters = Counters.model_validate(fields)
    except (ValidationError, KeyError, TypeError):
        return None
    if not counters.steps or counters.accepted > counters.drafted:
        return None
    return counters


class Responses:
    """Makes a reading of each response that has counters."""

    def __init__(self) -> None:
        self.tally = Tally()
        self.left_out = 0  # the entries that have no counters
        self._engines: list[str] = []

    def feed(self, line: str) -> None:
        """Take the object on a line, after any prefix."""
        try:
            entry = from_json(line[line.index("{") :])
        except ValueError:
            self.left_out += 1
        else:
            self.add(entry)

    def add(self, entry: Any) -> None:
        """Take an entry that is a response, or holds one."""
        if not isinstance(entry, dict):
            return
        body = body_of(_part(entry, "response") or _part(entry, "response_body") or entry)
        counters = counters_of(body)
        if counters is None:
            self.left_out += 1
            return
        if counters.engine not in self._engines and len(self._engines) < _MOST_ENGINES_NAMED:
            self._engines.append(counters.engine)
        self.tally.add(
            Reading(
                steps=counters.steps,
                accepted=counters.accepted,
                drafted=counters.drafted,
                survived=survivors(counters.histogram) if counters.histogram else None,
                time=_count(body.get("created")),
            )
        )

    def finish(self) -> CounterFile | None:
        if not self.tally.count:
            return None
        notes = []
        if LLAMA_CPP in self._engines:
            notes.append(_LLAMA_STEPS)
        if self.left_out:
            total = self.tally.count + self.left_out
            notes.append(
                f"{self.left_out:,} of {total:,} entries have no counters, and are left out."
            )
        return CounterFile(
            engine=" and ".join(self._engines),
            form="responses",
            unit="request",
            readings=self.tally.readings(),
            notes=notes,
        )


def _vllm(body: dict[str, Any]) -> dict[str, Any] | None:
    metrics = _part(_part(body, "metrics"), "speculative_decoding")
    if not metrics:
        return None
    return {
        "engine": VLLM,
        "steps": metrics["num_spec_steps"],
        "drafted": metrics["num_draft_tokens"],
        "accepted": metrics["num_accepted_draft_tokens"],
        "histogram": metrics.get("acceptance_histogram"),
        "slots": metrics.get("num_spec_tokens"),
    }


def _sglang(body: dict[str, Any]) -> dict[str, Any] | None:
    details = _part(body, "sglext").get("spec_tokens_details") or _part(body, "meta_info")
    counts = details[0] if isinstance(details, list) else details
    if "spec_verify_ct" not in counts:
        return None
    return {
        "engine": SGLANG,
        "steps": counts["spec_verify_ct"],
        "drafted": counts["spec_num_proposed_drafts"],
        "accepted": counts["spec_num_correct_drafts"],
        "histogram": counts.get("spec_correct_drafts_histogram") or None,
    }


def _llama_cpp(body: dict[str, Any]) -> dict[str, Any]:
    timings = _part(body, "timings")
    return {
        "engine": LLAMA_CPP,
        "steps": max(1, timings["predicted_n"] - 1 - timings["draft_n_accepted"]),
        "drafted": timings["draft_n"],
        "accepted": timings["draft_n_accepted"],
    }


def _part(value: dict[str, Any], key: str) -> dict[str, Any]:
    """The object under a key; an empty one if the key is absent or holds something else."""
    inner = value.get(key)
    return inner if isinstance(inner, dict) else {}


def _count(value: Any) -> int | None:
    """The value, if it is a count that a trace can store; else None."""
    return value if type(value) is int and 0 <= value < 2**31 else None
