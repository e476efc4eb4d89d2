"""Speeds from what `/metrics` has counted between one dump and the next."""

import re
from collections import Counter
from dataclasses import dataclass, field

from tracing.counters.readings import ENGINE_OF_PREFIX, LLAMA_CPP, SGLANG
from tracing.counters.speed_readers.speed_tally import IDLE, SpeedTally, are_alike, why_unsteady
from tracing.counters.speeds import Speed, Speeds

_COUNTERS = {
    "generation_tokens_total": "generated",
    "tokens_predicted_total": "generated",
    "prompt_tokens_total": "prompt",
    "time_to_first_token_seconds_count": "first tokens",
    "inter_token_latency_seconds_sum": "decoding seconds",  # summed over the requests
    "tokens_predicted_seconds_total": "decoding seconds",
    "inter_token_latency_seconds_count": "gaps",  # vLLM has one a step, and SGLang one a token
    "iteration_tokens_total_count": "passes",
    "n_decode_total": "passes",
}
_GAUGES = {
    "num_requests_running": "running",
    "num_running_reqs": "running",
    "requests_processing": "running",
    "n_busy_slots_per_decode": "requests a pass",  # the mean since the start
    "gen_throughput": "speed",
}
_SAMPLE = re.compile(
    rf"(vllm|llamacpp|sglang)[:_]({'|'.join([*_COUNTERS, *_GAUGES])})(\{{[^{{}}]*\}})?"
    r"[ \t]+(\d{1,20}\.?\d{0,20}(?:[eE][+-]?\d\d?)?)\b(?:[ \t]+(\d{13})\b)?"
)
_MODEL = re.compile(r'model_name="([^"]{1,200})"')
_RANK = re.compile(r'\bengine="([^"]{1,20})"')
_MOST_SERIES = 5000  # in one dump
_ROUNDING = 0.01  # of a mean load, from a gauge with six digits


def _label_value(label: re.Pattern[str], labels: str) -> str:
    """The value of one label among a sample's labels; empty if the sample lacks it."""
    match = label.search(labels)
    return match[1] if match else ""


@dataclass
class _Totals:
    """What one dump says of one rank of one model."""

    counts: dict[str, float] = field(default_factory=dict)  # summed over their other labels
    gauge_sums: dict[str, float] = field(default_factory=dict)
    gauge_series: Counter[str] = field(default_factory=Counter)
    time: float | None = None  # in seconds, if the samples carry one

    def add(self, name: str, value: float) -> None:
        if key := _COUNTERS.get(name):
            self.counts[key] = self.counts.get(key, 0) + value
        else:
            key = _GAUGES[name]
            self.gauge_sums[key] = self.gauge_sums.get(key, 0) + value
            self.gauge_series[key] += 1

    def gauge(self, key: str) -> float | None:
        """A gauge's mean over its series, of which SGLang has one for each rank."""
        return self.gauge_sums[key] / self.gauge_series[key] if key in self.gauge_sums else None


class DumpSpeeds:
    """Takes a speed from each pair of dumps. A series that comes again begins the next dump."""

    words = (*_COUNTERS, *_GAUGES)

    def __init__(self) -> None:
        self._tally = SpeedTally("", "metrics")
        self._series: set[tuple[str, str]] = set()
        self._dump: dict[tuple[str, str], _Totals] = {}  # by model and rank
        self._last_dump: dict[tuple[str, str], _Totals] = {}
        self._is_first = True

    def feed(self, line: str) -> None:
        match = _SAMPLE.search(line)
        if not match:
            return
        prefix, name, labels, value, milliseconds = match.groups(default="")
        if (name, labels) in self._series:
            self._end_dump()
        if len(self._series) == _MOST_SERIES:
            return
        self._series.add((name, labels))
        self._tally.engine = ENGINE_OF_PREFIX[prefix]
        model = _label_value(_MODEL, labels)
        rank = _label_value(_RANK, labels)
        totals = self._dump.setdefault((model, rank), _Totals())
        totals.add(name, float(value))
        if milliseconds:
            totals.time = int(milliseconds) / 1000
        if model:
            self._tally.note_model(model)

    def finish(self) -> Speeds | None:
        self._end_dump()
        return self._tally.speeds()

    def _end_dump(self) -> None:
        for key, totals in self._dump.items():
            self._tally.shows_drafter |= _has_tokens_beyond_its_passes(totals)
            if before := self._last_dump.get(key):
                self._add_interval(before, totals)
            elif self._is_first and totals.counts.get("decoding seconds"):
                self._add_interval(_Totals(counts=dict.fromkeys(totals.counts, 0)), totals)
        self._is_first = False
        self._last_dump = self._dump
        self._dump = {}
        self._series = set()

    def _add_interval(self, before: _Totals, after: _Totals) -> None:
        if before.counts.keys() != after.counts.keys():
            self._tally.leave_out("in which a dump is cut or lacks a series")
            return
        change = {key: count - before.counts[key] for key, count in after.counts.items()}
        if any(count < 0 for count in change.values()):
            self._tally.leave_out("in which a count fell, as after a restart")
            self._tally.note_start()
        elif "decoding seconds" in change:
            self._add_request_speed(before, after, change)
        else:
            self._add_server_speed(before, after, change)

    def _add_request_speed(self, before: _Totals, after: _Totals, change: dict[str, float]) -> None:
        """Add a request's speed, by the engine's own clock. A pause cannot change that."""
        tokens = _decoded_tokens(self._tally.engine, change)
        seconds = change["decoding seconds"]
        if tokens is None:
            return
        if tokens <= 0 or not seconds:
            self._tally.leave_out(IDLE)
            return
        running = _load(before, after, _requests_a_pass(before, after, change))
        sample = Speed(measure="request", tokens_per_second=tokens / seconds, running=running)
        self._tally.add(sample, weight=seconds)

    def _add_server_speed(self, before: _Totals, after: _Totals, change: dict[str, float]) -> None:
        """Add the whole server's speed, by its gauge or by the samples' times."""
        speed = after.gauge("speed")
        seconds = after.time - before.time if after.time and before.time else 0
        if speed is None and "generated" in change and seconds > 0:
            speed = change["generated"] / seconds
        running_before = before.gauge("running")
        running = after.gauge("running")
        if speed is None or running_before is None or running is None:
            return
        prompt_tokens = change.get("prompt")
        may_have_prefill = prompt_tokens != 0
        reason = why_unsteady(running_before, running, may_have_prefill) if speed else IDLE
        if reason:
            self._tally.leave_out(reason)
            return
        generated = change.get("generated")
        sample = Speed(
            measure="server with prefill" if may_have_prefill else "server",
            tokens_per_second=speed,
            running=(running_before + running) / 2,
            prompt_share=prompt_tokens / generated if prompt_tokens and generated else None,
        )
        self._tally.add(sample)


def _has_tokens_beyond_its_passes(totals: _Totals) -> bool:
    """Whether llama.cpp's passes gave a request over one token, which only a drafter does.

    Some of its versions count no drafts in their metrics.
    """
    turns = (totals.gauge("requests a pass") or 0) * totals.counts.get("passes", 0)
    return 0 < turns * (1 + _ROUNDING) < totals.counts.get("generated", 0)


def _decoded_tokens(engine: str, change: dict[str, float]) -> float | None:
    """The tokens that the decoding seconds were spent on; None if the dumps do not say."""
    if engine == SGLANG:
        return change.get("gaps")
    if engine == LLAMA_CPP:
        return change.get("generated")
    if "generated" in change and "first tokens" in change:
        return change["generated"] - change["first tokens"]
    return None


def _requests_a_pass(before: _Totals, after: _Totals, change: dict[str, float]) -> float | None:
    """The mean number of requests in the model's passes between two dumps, if they count it."""
    if not change.get("passes"):
        return None
    mean_after = after.gauge("requests a pass")
    if mean_after is not None:
        requests_before = (before.gauge("requests a pass") or 0) * before.counts["passes"]
        return (mean_after * after.counts["passes"] - requests_before) / change["passes"]
    if "gaps" in change and "first tokens" in change:
        return (change["gaps"] + change["first tokens"]) / change["passes"]
    return None


def _load(before: _Totals, after: _Totals, requests_a_pass: float | None) -> float | None:
    """The running requests between two dumps; None unless all that they say of it agrees."""
    if requests_a_pass is not None and abs(requests_a_pass - 1) < _ROUNDING:
        return 1  # no pass has fewer, so each had just one
    first = before.gauge("running")
    last = after.gauge("running")
    if not first or not last or not are_alike(first, last):
        return None
    running = (first + last) / 2
    if requests_a_pass is not None and not are_alike(running, requests_a_pass):
        return None
    return running
