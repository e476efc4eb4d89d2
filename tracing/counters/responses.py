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
    """A batch's output wraps each response."""
    return _part(response, "body") or response


def logged_of(body: dict[str, Any]) -> Logged:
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
    try:
        fields = _part(body, FROM_METRICS) or _vllm(body) or _sglang(body) or _llama_cpp(body)
        found = Counters.model_validate(fields)
    except (ValidationError, KeyError, TypeError):
        return None
    return found if found.steps and found.accepted <= found.drafted else None


def from_responses(rows: Iterable[Any]) -> CounterFile | None:
    """Each row is a response, or holds one."""
    readings, engines, total = [], dict[str, None](), 0
    for row in (row for row in rows if isinstance(row, dict)):
        body = body_of(_part(row, "response") or _part(row, "response_body") or row)
        total += 1
        if found := counters_of(body):
            engines[found.engine] = None
            reading = Reading(steps=found.steps, accepted=found.accepted, drafted=found.drafted)
            reading.survived = survivors(found.histogram) if found.histogram else None
            reading.time = _count(body.get("created"))
            readings.append(reading)
    if not readings:
        return None
    notes = [_LLAMA_STEPS] * (LLAMA_CPP in engines)
    if bare := total - len(readings):
        notes.append(f"{bare:,} of {total:,} entries have no counters, and are left out.")
    engine = " and ".join(engines)
    return CounterFile(
        engine=engine, form="responses", unit="request", readings=readings, notes=notes
    )


def _vllm(body: dict[str, Any]) -> dict[str, Any] | None:
    if not (own := _part(_part(body, "metrics"), "speculative_decoding")):
        return None
    return {
        "engine": VLLM,
        "steps": own["num_spec_steps"],
        "drafted": own["num_draft_tokens"],
        "accepted": own["num_accepted_draft_tokens"],
        "histogram": own.get("acceptance_histogram"),
        "slots": own.get("num_spec_tokens"),
    }


def _sglang(body: dict[str, Any]) -> dict[str, Any] | None:
    details = _part(body, "sglext").get("spec_tokens_details") or _part(body, "meta_info")
    own = details[0] if isinstance(details, list) else details
    if "spec_verify_ct" not in own:
        return None
    return {
        "engine": SGLANG,
        "steps": own["spec_verify_ct"],
        "drafted": own["spec_num_proposed_drafts"],
        "accepted": own["spec_num_correct_drafts"],
        "histogram": own.get("spec_correct_drafts_histogram") or None,
    }


def _llama_cpp(body: dict[str, Any]) -> dict[str, Any]:
    own = _part(body, "timings")
    return {
        "engine": LLAMA_CPP,
        "steps": max(1, own["predicted_n"] - 1 - own["draft_n_accepted"]),
        "drafted": own["draft_n"],
        "accepted": own["draft_n_accepted"],
    }


def _part(value: dict[str, Any], key: str) -> dict[str, Any]:
    return inner if isinstance(inner := value.get(key), dict) else {}


def _count(value: Any) -> int | None:
    return value if type(value) is int and 0 <= value < 2**31 else None
