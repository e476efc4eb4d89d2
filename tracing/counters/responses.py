"""The counters that an engine puts in a response."""

from collections import OrderedDict
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from tracing.counters.benchmarks import RESULT_KEYS, stated_in_result
from tracing.counters.ledger import Ledger
from tracing.counters.readings import LLAMA_CPP, MLX_VLM, SGLANG, VLLM, CounterFile, survivors
from tracing.counters.stated import Stated, derive
from tracing.format.trace import MAX_SLOTS, Counters, Logged

FROM_METRICS = "counters_from_metrics"  # what `trace --server` adds to a response that has none
# An entry that has counters has one of these keys.
COUNTER_KEYS = (
    FROM_METRICS,
    "num_spec_steps",
    "spec_verify_ct",
    "draft_n_accepted",
    "predicted_n",
    *RESULT_KEYS,
)
_MOST_OPEN_STREAMS = 1024
_LONGEST_NAME = 200
_STREAMED = "In {readings}, a stream gives running totals, of which the last are used."


def body_of(response: dict[str, Any]) -> dict[str, Any]:
    """A response without the wrapper that a batch's output puts around it."""
    return _part(response, "body") or response


def logged_of(body: dict[str, Any]) -> Logged:
    """What a response says of its tokens and its drafts."""
    prompt = _prompt_tokens(body)
    if _has_several_answers(body):  # the counts are of all of them
        return Logged(prompt_tokens=prompt)
    return Logged(
        prompt_tokens=prompt, output_tokens=_output_tokens(body), counters=counters_of(body)
    )


def counters_of(body: dict[str, Any]) -> Counters | None:
    """A response's counters, in any engine's form; None if it has none that make sense."""
    fields = _fields(body)
    if fields is None:
        return None
    derived = derive(_stated(body, fields))
    reading = derived.over_drafting_steps or derived.over_all_steps
    if reading is None or not reading.drafted:
        return None
    try:
        return Counters(
            engine=fields["engine"],
            steps=round(reading.steps),
            drafted=round(reading.drafted),
            accepted=round(reading.accepted),
            histogram=fields.get("histogram"),
            slots=fields.get("slots"),
        )
    except ValidationError:
        return None


class Responses:
    """Makes a reading of each response that has counters, or of each saved benchmark."""

    def __init__(self) -> None:
        self.count = 0  # the entries that have counters
        self.left_out = 0  # the others
        self._requests = Ledger("responses", "request")
        self._runs = Ledger("benchmark", "run")
        self._streams: OrderedDict[str, Stated] = OrderedDict()  # the last totals, by id
        self._has_streams = False

    def feed(self, line: str) -> None:
        """Take the object on a line, after any prefix."""
        prefix, brace, rest = line.partition("{")
        try:
            entry = from_json(brace + rest)
        except ValueError:
            self.left_out += 1
        else:
            self.add(entry, is_event=prefix.rstrip().endswith("data:"))

    def add(self, entry: Any, is_event: bool = False) -> None:
        """Take an entry that is a response or a part of a stream, or that holds one."""
        if not isinstance(entry, dict):
            return
        body = body_of(_part(entry, "response") or _part(entry, "response_body") or entry)
        if fields := _fields(body):
            self.count += 1
            stated = _stated(body, fields)
            if is_event or str(body.get("object")).endswith(".chunk") or body.get("stop") is False:
                self._add_to_stream(body, stated)
            else:
                self._add_whole(body, stated)
        elif result := stated_in_result(entry, self._runs.count + 1):
            self.count += 1
            self._runs.add(result)
        else:
            self.left_out += 1

    def finish(self) -> CounterFile | None:
        while self._streams:
            self._requests.add(self._streams.popitem(last=False)[1])
        notes = []
        if self.left_out and not self._has_streams:  # most of a stream's lines have none
            total = self.count + self.left_out
            notes.append(f"Entries with no counters are left out: {self.left_out:,} of {total:,}.")
        return self._requests.finish(notes) or self._runs.finish(notes)

    def _add_whole(self, body: dict[str, Any], stated: Stated) -> None:
        if _stream_id(body) in self._streams:  # it ends a stream, and may not be marked as a part
            self._add_to_stream(body, stated)
        else:
            self._requests.add(stated)

    def _add_to_stream(self, body: dict[str, Any], stated: Stated) -> None:
        """Keep a stream's newest totals. Totals that fall are those of the next request."""
        self._has_streams = True
        stream_id = _stream_id(body)
        before = self._streams.get(stream_id)
        if before and _has_fallen(before, stated):
            self._requests.add(self._streams.pop(stream_id))
        elif before:
            stated.remarks.append(_STREAMED)
        self._streams[stream_id] = stated
        if not stream_id and _is_last_part(body):
            self._requests.add(self._streams.pop(stream_id))
        if len(self._streams) > _MOST_OPEN_STREAMS:
            self._requests.add(self._streams.popitem(last=False)[1])


def _stream_id(body: dict[str, Any]) -> str:
    return str(body.get("id") or _part(body, "meta_info").get("id") or "")[:_LONGEST_NAME]


def _has_fallen(before: Stated, after: Stated) -> bool:
    return any(
        (new or 0) < (old or 0)
        for old, new in ((before.tokens, after.tokens), (before.drafted, after.drafted))
        if new is not None
    )


def _is_last_part(body: dict[str, Any]) -> bool:
    """Whether a part of a stream is the last. A bare `timings` says nothing else, so it is."""
    choices = body.get("choices")
    if isinstance(choices, list) and choices and isinstance(choices[0], dict):
        return bool(choices[0].get("finish_reason"))
    if "meta_info" in body:
        return bool(_part(body, "meta_info").get("finish_reason"))
    return body.get("stop") is not False


def _stated(body: dict[str, Any], fields: dict[str, Any]) -> Stated:
    """What a response states, from its `_fields`."""
    model = body.get("model")
    stated = Stated(
        fields["engine"][:_LONGEST_NAME],
        (f"model {model[:_LONGEST_NAME]}",) if isinstance(model, str) else (),
        _count(body.get("created")),
        steps=fields.get("steps"),
        drafted=fields.get("drafted"),
        verified=fields.get("verified"),
        accepted=fields.get("accepted"),
    )
    histogram = fields.get("histogram")
    if isinstance(histogram, list) and all(_count(steps) is not None for steps in histogram):
        stated.survived = survivors(histogram[: MAX_SLOTS + 1])
    tokens = fields.get("tokens") or _output_tokens(body)
    if tokens and ("tokens" in fields or not _has_several_answers(body)):
        stated.tokens = tokens - 1  # the prefill gives the first
    if stated.engine == SGLANG:
        stated.every_step_drafts = True
        stated.own_length_has_first_token = stated.tokens is not None
        if stated.accepted is None and stated.tokens and stated.steps:
            stated.accepted = stated.tokens - stated.steps
    return stated


def _fields(body: dict[str, Any]) -> dict[str, Any] | None:
    """A response's counters under the names that `Counters` has, and its tokens if they are there.

    None if it has no counters, or if one of them is no whole number.
    """
    fields = _part(body, FROM_METRICS) or _vllm(body) or _sglang(body) or _timings(body)
    if not fields or not isinstance(fields.get("engine"), str):
        return None
    for name in ("steps", "drafted", "verified", "accepted", "tokens"):
        value = fields.get(name)
        if value is not None and not (type(value) is int and abs(value) < 2**31):
            return None
    return fields


def _vllm(body: dict[str, Any]) -> dict[str, Any] | None:
    metrics = _part(_part(body, "metrics"), "speculative_decoding")
    if not metrics:
        return None
    return {
        "engine": VLLM,
        "steps": metrics.get("num_spec_steps"),
        "drafted": metrics.get("num_draft_tokens"),
        "accepted": metrics.get("num_accepted_draft_tokens"),
        "histogram": metrics.get("acceptance_histogram"),
        "slots": metrics.get("num_spec_tokens"),
    }


def _sglang(body: dict[str, Any]) -> dict[str, Any] | None:
    counts = _part(body, "sglext").get("spec_tokens_details") or _part(body, "meta_info")
    if isinstance(counts, list):
        counts = counts[0]
    if not isinstance(counts, dict) or not counts.get("spec_verify_ct"):
        return None
    return {
        "engine": SGLANG,
        "steps": counts["spec_verify_ct"],
        "drafted": counts.get("spec_num_proposed_drafts", counts.get("spec_draft_token_num")),
        "accepted": counts.get("spec_num_correct_drafts", counts.get("spec_accept_token_num")),
        "histogram": counts.get("spec_correct_drafts_histogram") or None,
    }


def _timings(body: dict[str, Any]) -> dict[str, Any] | None:
    """llama.cpp's counters, or those of mlx-vlm, which uses the same names and counts its steps."""
    timings = _part(body, "timings") or body
    if "predicted_n" not in timings and "draft_n_accepted" not in timings:
        return None
    drafted = timings.get("draft_n")
    if drafted is None and timings.get("draft_n_accepted") is None:
        drafted = 0  # both keys are absent from a request that drafted nothing
    return {
        "engine": MLX_VLM if "draft_rounds" in timings or "draft_kind" in timings else LLAMA_CPP,
        "steps": timings.get("draft_rounds"),
        "drafted": drafted,
        "accepted": timings.get("draft_n_accepted"),
        "tokens": timings.get("predicted_n"),
    }


def _usage(body: dict[str, Any]) -> dict[str, Any]:
    return _part(body, "meta_info") | _part(body, "usage")


def _prompt_tokens(body: dict[str, Any]) -> int | None:
    usage = _usage(body)
    prompt = usage.get("prompt_tokens", body.get("tokens_evaluated"))
    if prompt is None and _count(usage.get("input_tokens")) is not None:  # Messages or Responses
        cached = ("cache_read_input_tokens", "cache_creation_input_tokens")  # apart, in Messages
        prompt = sum(_count(usage.get(key)) or 0 for key in ("input_tokens", *cached))
    return _count(prompt)


def _output_tokens(body: dict[str, Any]) -> int | None:
    usage = _usage(body)
    output = usage.get("completion_tokens", body.get("tokens_predicted"))
    return _count(usage.get("output_tokens") if output is None else output)


def _has_several_answers(body: dict[str, Any]) -> bool:
    choices = body.get("choices")
    return isinstance(choices, list) and len(choices) > 1


def _part(value: dict[str, Any], key: str) -> dict[str, Any]:
    """The object under a key; an empty one if the key is absent or holds something else."""
    inner = value.get(key)
    return inner if isinstance(inner, dict) else {}


def _count(value: Any) -> int | None:
    """The value, if it is a count that a trace can store; else None."""
    return value if type(value) is int and 0 <= value < 2**31 else None
