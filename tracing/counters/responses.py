"""The counters that an engine puts in a response."""

from collections.abc import Iterable
from typing import Any

from pydantic import ValidationError

from tracing.counters.readings import LLAMA_CPP, SGLANG, VLLM, CounterFile, Reading, survivors
from tracing.format.trace import Counters, Logged

FROM_METRICS = "counters_from_metrics"  # what `trace --server` adds to a response that has none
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


def from_responses(rows: Iterable[Any]) -> CounterFile | None:
    """A reading for each response that has counters; None if none has.

    Each row is a response, or holds one.
    """
    readings = []
    engines = []
    total = 0
    for row in rows:
        if not isinstance(row, dict):
            continue
        total += 1
        body = body_of(_part(row, "response") or _part(row, "response_body") or row)
        counters = counters_of(body)
        if counters is None:
            continue
        engines.append(counters.engine)
        reading = Reading(
            steps=counters.steps, accepted=counters.accepted, drafted=counters.drafted
        )
        reading.survived = survivors(counters.histogram) if counters.histogram else None
        reading.time = _count(body.get("created"))
        readings.append(reading)
    if not readings:
        return None
    notes = []
    if LLAMA_CPP in engines:
        notes.append(_LLAMA_STEPS)
    if left_out := total - len(readings):
        notes.append(f"{left_out:,} of {total:,} entries have no counters, and are left out.")
    engine = " and ".join(dict.fromkeys(engines))
    return CounterFile(
        engine=engine, form="responses", unit="request", readings=readings, notes=notes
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
