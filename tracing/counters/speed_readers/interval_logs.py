"""The whole server's speed, from the lines that vLLM and SGLang log at intervals."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from tracing.counters.logs import source_of
from tracing.counters.readings import SGLANG, VLLM
from tracing.counters.speed_readers.speed_tally import (
    IDLE,
    MOST_SOURCES,
    Source,
    SpeedTally,
    why_unsteady,
)
from tracing.counters.speeds import Speed, Speeds

_NUMBER = r"(\d{1,9}\.\d{1,9})"
_VLLM = re.compile(
    r"(?:Engine (\d{1,3}): )?"
    rf"Avg prompt throughput: {_NUMBER} tokens/s, Avg generation throughput: {_NUMBER} tokens/s, "
    r"Running: (\d{1,6}) reqs"
)
_VLLM_START = re.compile(r"LLM engine \(\S{1,80}\) with config: model='([^']{1,200})'")
_SGLANG_START = re.compile(r"server_args=(?:ServerArgs\(|\{')model_path(?:=|': )'([^']{1,200})'")
_SGLANG_RANK = re.compile(r"\bDP(\d{1,3})\b")
_SGLANG_RUNNING = re.compile(r"#running-req: (\d{1,6})")
_SGLANG_HELD = re.compile(r"#(?:full )?token: (\d{1,12})")
_SGLANG_LENGTH = re.compile(r"accept len: ([1-9]\d{0,3}\.\d{1,9})")
_SGLANG_SPEED = re.compile(rf"gen throughput \(token/s\): {_NUMBER}")
_Writer = tuple[Source, str]  # a server, and its rank
_PREFILL = "with prefill"
_STALL = 0.5  # of the steps a second in the interval before


class VllmSpeeds:
    """Takes a speed from each of vLLM's intervals that has the same load at both ends."""

    words = ("Avg prompt throughput", "with config: model=")

    def __init__(self) -> None:
        self._tally = SpeedTally(VLLM, "log")
        self._running_by_writer: dict[_Writer, int] = {}

    def feed(self, line: str) -> None:
        source = source_of(line)
        self._tally.note_source(source)
        if match := _VLLM.search(line):
            writer = (source, match[1] or "")
            self._add(writer, float(match[2]), float(match[3]), int(match[4]))
        elif match := _VLLM_START.search(line):
            self._tally.note_start()
            self._tally.note_model(match[1])
            self._tally.shows_drafter |= "speculative_config=SpeculativeConfig(" in line
            self._running_by_writer.clear()

    def finish(self) -> Speeds | None:
        return self._tally.speeds(*_rank_notes(self._running_by_writer))

    def _add(self, writer: _Writer, prompt_speed: float, speed: float, running: int) -> None:
        before = self._running_by_writer.get(writer)
        if before is not None or len(self._running_by_writer) < MOST_SOURCES:
            self._running_by_writer[writer] = running
        reason = why_unsteady(before, running, prompt_speed > 0) if speed else IDLE
        if reason:
            self._tally.leave_out(reason)
            return
        assert before is not None
        sample = Speed(
            measure="server with prefill" if prompt_speed else "server",
            tokens_per_second=speed,
            running=(before + running) / 2,
            prompt_share=prompt_speed / speed,
        )
        self._tally.add(sample)


class _Batch(NamedTuple):
    """One of SGLang's lines on a decoded batch."""

    running: int
    held_tokens: int  # in the cache, for the running requests; 0 if not logged
    speed: float
    step_rate: float  # the speed without the accepted drafts


class SglangSpeeds:
    """Takes a speed from each of SGLang's intervals that only decoded, at one load.

    A line's speed is over all the time since the line before, with any prefill and any pause.
    """

    words = ("Decode batch", "Prefill batch", "server_args=")

    def __init__(self) -> None:
        self._tally = SpeedTally(SGLANG, "log")
        self._last_by_writer: dict[_Writer, _Batch] = {}
        self._prefilling: set[_Writer] = set()
        self._logs_prefill = False

    def feed(self, line: str) -> None:
        source = source_of(line)
        self._tally.note_source(source)
        rank = _SGLANG_RANK.search(line)
        writer = (source, rank[1] if rank else "")
        if "Decode batch" in line:
            if batch := _batch_of(line):
                self._add(writer, batch)
        elif "Prefill batch" in line:
            self._logs_prefill = True
            if writer in self._last_by_writer:
                self._prefilling.add(writer)
        elif match := _SGLANG_START.search(line):
            self._tally.note_start()
            self._tally.note_model(match[1])

    def finish(self) -> Speeds | None:
        notes = _rank_notes(self._last_by_writer)
        if not self._logs_prefill:
            notes.append(
                "The file has no “Prefill batch” lines, so a period with a short prefill may "
                "count as decoding."
            )
        return self._tally.speeds(*notes)

    def _add(self, writer: _Writer, batch: _Batch) -> None:
        before = self._last_by_writer.get(writer)
        if before or len(self._last_by_writer) < MOST_SOURCES:
            self._last_by_writer[writer] = batch
        if writer in self._prefilling:
            self._prefilling.remove(writer)
            self._tally.leave_out(_PREFILL)
        elif reason := why_unsteady(before.running if before else None, batch.running, False):
            self._tally.leave_out(reason)
        elif before and not self._logs_prefill and _shows_new_requests(before, batch):
            self._tally.leave_out(_PREFILL)
        elif before:
            running = (before.running + batch.running) / 2
            self._tally.add(Speed(measure="server", tokens_per_second=batch.speed, running=running))


def _shows_new_requests(before: _Batch, batch: _Batch) -> bool:
    """Whether requests were replaced between two lines: the cache shrank, or the steps stalled."""
    return batch.held_tokens < before.held_tokens or batch.step_rate < _STALL * before.step_rate


def _batch_of(line: str) -> _Batch | None:
    running = _SGLANG_RUNNING.search(line)
    speed = _SGLANG_SPEED.search(line)
    if not running or not speed:
        return None
    held = _SGLANG_HELD.search(line)
    length = _SGLANG_LENGTH.search(line)
    return _Batch(
        running=int(running[1]),
        held_tokens=int(held[1]) if held else 0,
        speed=float(speed[1]),
        step_rate=float(speed[1]) / float(length[1]) if length else float(speed[1]),
    )


def _rank_notes(writers: Iterable[_Writer]) -> list[str]:
    ranks = len({rank for _, rank in writers})
    if ranks < 2:
        return []
    return [f"The server has {ranks} ranks. Each speed and each load is that of one rank."]
