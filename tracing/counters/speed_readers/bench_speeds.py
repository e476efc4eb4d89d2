"""The speeds in the results of `vllm bench serve`, as it prints them and as it saves them.

SGLang's `bench_serving` has the same form, but for one label.
"""

import re
from typing import Any

from tracing.counters.readings import SGLANG, VLLM
from tracing.counters.speed_readers.response_speeds import positive
from tracing.counters.speed_readers.speed_tally import SpeedTally
from tracing.counters.speeds import Speed, Speeds

_HEADING = "Serving Benchmark Result"
_SGLANGS_LIMIT = "Max request concurrency"
_RAMP_UP = "Traffic ramp-up strategy"
# The printed labels, and the keys that the same figures are saved under.
_KEYS = {
    "Traffic request rate": "request_rate",
    "Request rate configured (RPS)": "request_rate",
    "Maximum request concurrency": "max_concurrency",
    _SGLANGS_LIMIT: "max_concurrency",
    "Successful requests": "completed",
    "Failed requests": "failed",
    "Benchmark duration (s)": "duration",
    "Total input tokens": "total_input_tokens",
    "Total generated tokens": "total_output_tokens",
    "Output token throughput (tok/s)": "output_throughput",
    "Peak concurrent requests": "max_concurrent_requests",
    "Mean TPOT (ms)": "mean_tpot_ms",
}
_FIGURE = re.compile(
    rf"({'|'.join(map(re.escape, _KEYS))}):[ \t]+(\d{{1,15}}(?:\.\d{{1,20}})?|inf|None|not set)\b"
)


class BenchSpeeds:
    """Takes a speed from each result. Its load is the one that the benchmark was told to make."""

    words = (_HEADING, _RAMP_UP, *_KEYS)
    keys = ('"output_throughput"',)

    def __init__(self) -> None:
        self._tally = SpeedTally(VLLM, "benchmark")
        self._printed: dict[str, Any] = {}
        self._failed = 0

    def feed(self, line: str) -> None:
        if "completed" in self._printed and (_HEADING in line or "Traffic r" in line):
            self._end_printed()
        if _RAMP_UP in line:
            self._printed["ramp_up_strategy"] = True
        elif match := _FIGURE.search(line):
            key = _KEYS[match[1]]
            if match[1] == _SGLANGS_LIMIT:
                self._tally.engine = SGLANG
            if key == "completed" and key in self._printed:
                self._end_printed()
            self._printed[key] = float(match[2]) if match[2][0].isdigit() else None

    def add(self, result: dict[str, Any]) -> None:
        """Take a result, with the keys that it is saved under."""
        requests = positive(result.get("completed"))
        tokens = positive(result.get("total_output_tokens"))
        seconds = positive(result.get("duration"))
        speed = positive(result.get("output_throughput"))
        if speed is None and tokens and seconds:
            speed = tokens / seconds
        if not requests or not speed:
            return
        if "accept_length" in result:
            self._tally.engine = SGLANG
        prompt_tokens = positive(result.get("total_input_tokens"))
        sample = Speed(
            measure="benchmark",
            tokens_per_second=speed,
            running=_concurrency(result, requests),
            request_rate=positive(result.get("request_rate")),
            prompt_share=prompt_tokens / tokens if prompt_tokens and tokens else None,
            answer_tokens=tokens / requests if tokens else None,
        )
        self._tally.add(sample)
        if token_milliseconds := positive(result.get("mean_tpot_ms")):
            request_speed = 1000 / token_milliseconds
            changes = {"measure": "benchmark request", "tokens_per_second": request_speed}
            self._tally.add(sample.model_copy(update=changes))
        self._failed += round(positive(result.get("failed")) or 0)
        if isinstance(result.get("model_id"), str):
            self._tally.note_model(result["model_id"][:200])

    def finish(self) -> Speeds | None:
        self._end_printed()
        if self._failed:
            return self._tally.speeds(
                f"Requests that failed, and are not counted: {self._failed:,}."
            )
        return self._tally.speeds()

    def _end_printed(self) -> None:
        self.add(self._printed)
        self._printed = {}


def _concurrency(result: dict[str, Any], requests: float) -> float | None:
    """The most requests that a benchmark had open at once, if it says and that was fixed."""
    if result.get("ramp_up_strategy"):
        return None
    if limit := positive(result.get("max_concurrency")):
        return min(limit, requests)
    # A version that prints the peak also prints a limit and a rate, whenever it has them.
    states_its_load = "max_concurrency" in result or "max_concurrent_requests" in result
    if states_its_load and not positive(result.get("request_rate")):
        return requests  # all were sent at once
    return None
