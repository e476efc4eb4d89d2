"""Each request's speed, from the timings that an engine puts in its response."""

from typing import Any

from tracing.counters.readings import LLAMA_CPP, SGLANG, VLLM
from tracing.counters.speed_readers.speed_tally import SpeedTally
from tracing.counters.speeds import Speed, Speeds

_WRAPPERS = ("response", "response_body", "body")
_MLX_VLM = "mlx-vlm"


class ResponseSpeeds:
    """Takes a speed from each finished response that is timed. None says what ran beside it."""

    keys = ('"predicted_ms"', '"mean_itl_ms"', '"decode_throughput"')

    def __init__(self) -> None:
        self._tally = SpeedTally("", "responses")
        self._last: tuple[Any, ...] = ()

    def add(self, entry: dict[str, Any]) -> None:
        body = entry
        for key in _WRAPPERS:
            body = _part(body, key) or body
        timing = _timing_of(body)
        if timing is None or _is_unfinished(body):
            return
        if body.get("id") and self._last == (body["id"], timing):
            return  # a stream may end with the same totals twice
        self._last = (body.get("id"), timing)
        self._tally.engine, speed, seconds = timing
        self._tally.add(Speed(measure="request", tokens_per_second=speed), weight=seconds)

    def finish(self) -> Speeds | None:
        return self._tally.speeds("A response does not say how many requests ran beside it.")


def _timing_of(body: dict[str, Any]) -> tuple[str, float, float] | None:
    """A response's engine, and its tokens a second and seconds after the first token."""
    timings = _part(body, "timings")
    if milliseconds := positive(timings.get("predicted_ms")):
        tokens = positive(timings.get("predicted_n")) or 0
        speed = positive(timings.get("predicted_per_second")) or 1000 * (tokens - 1) / milliseconds
        engine = _MLX_VLM if "draft_kind" in timings or "peak_memory" in timings else LLAMA_CPP
        return (engine, speed, milliseconds / 1000) if tokens > 1 else None
    metrics = _part(body, "metrics")
    gap = positive(metrics.get("mean_itl_ms"))
    if gap and (milliseconds := positive(metrics.get("generation_time_ms"))):
        return VLLM, 1000 / gap, milliseconds / 1000
    meta_info = _part(body, "meta_info")
    throughput = positive(meta_info.get("decode_throughput"))
    if throughput and (count := positive(meta_info.get("completion_tokens"))):
        return SGLANG, throughput, (count - 1) / throughput
    return None


def _is_unfinished(body: dict[str, Any]) -> bool:
    """Whether this is a stream's chunk before the last, whose timings are running totals."""
    choices = body.get("choices")
    ending = _part(body, "meta_info")
    if isinstance(choices, list) and choices and isinstance(choices[0], dict):
        ending = choices[0]
    return body.get("stop") is False or ending.get("finish_reason", "") is None


def positive(value: Any) -> float | None:
    """A JSON value, if it is a number above 0 and of a size that a server could give."""
    return float(value) if type(value) in (int, float) and 1e-9 < value < 1e15 else None


def _part(value: dict[str, Any], key: str) -> dict[str, Any]:
    inner = value.get(key)
    return inner if isinstance(inner, dict) else {}
