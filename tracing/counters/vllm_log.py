"""vLLM's log: a line on throughput for each interval, and then one on its drafts if it had any."""

import re
from collections import OrderedDict
from dataclasses import dataclass, field

from tracing.counters.ledger import MOST_GROUPS, Ledger
from tracing.counters.logs import (
    COUNT,
    DECIMAL,
    count_in,
    ratio_in,
    shares_in,
    source_of,
    time_of,
)
from tracing.counters.readings import VLLM, CounterFile
from tracing.counters.running_totals import RunningTotals
from tracing.counters.stated import Group, Rounded, Stated

WORDS = ("SpecDecoding", "accept", "generation throughput", "Starting vLLM")
_DRAFT_LINE = re.compile(r"SpecDecoding metrics|Mean acceptance length: [\d.]+, Accepted")
_LENGTH = re.compile(rf"Mean acceptance length: {DECIMAL}")
_ACCEPTED = re.compile(rf"Accepted: {COUNT} tokens")
_DRAFTED = re.compile(rf"Drafted: {COUNT} tokens")
_VERIFIED = re.compile(rf"Verified: {COUNT} tokens")
_RATE = re.compile(rf"Draft acceptance rate: {DECIMAL}%")
_SURVIVAL = re.compile(r"Per-position acceptance rate: ([\d., ]+)")
_DRAFTED_A_SECOND = re.compile(rf"Drafted throughput: {DECIMAL} ")
_GENERATED_A_SECOND = re.compile(rf"Avg generation throughput: {DECIMAL} ")
_ANSWERED = re.compile(r"POST /v1/(?:chat/completions|completions|messages|responses) \S{9,10} 200")
_ENGINE = re.compile(r"Engine (\d{1,4}): ")
# The V0 engine logs running totals instead.
_V0_LINE = "Speculative metrics:"
_V0_COUNTS = {
    name: re.compile(rf"Number of {words} tokens(?: tokens)?: {COUNT}[,.]")
    for name, words in (("slots", "speculative"), ("drafted", "draft"), ("tokens", "emitted"))
}
_V0_NOTE = (
    "This older vLLM also counts drafts that match after a rejected one. Here only those that "
    "were emitted count as accepted."
)
_NO_BONUS = "In {readings}, vLLM's length lacks the token that ends each step, which is added."
_MOST_UNTIMED = 200
_CLOCK_ERROR = 1.5  # seconds, between two times that are logged in whole seconds
_LONGEST_PERIOD = 10 + _CLOCK_ERROR  # vLLM logs every 10 seconds by default


@dataclass
class _Interval:
    """A line on throughput, which waits for the line on its drafts."""

    group: Group
    time: float | None
    generated_a_second: float
    gap: float | None  # in seconds, since the same engine's line before it


@dataclass
class _Server:
    """What is kept of one server's lines so far."""

    open_interval: _Interval | None = None
    period: float | None = None  # in seconds, between its lines while it is busy
    last_times: dict[Group, float | None] = field(default_factory=dict)
    untimed: list[_Interval] = field(default_factory=list)  # undrafted, and waiting for `period`

    def seconds(self, interval: _Interval, since_drafts: float | None) -> float | None:
        """How long an interval lasted; None if the log does not tell.

        An idle server logs nothing, so a long gap is no interval. `since_drafts` is finer than the
        clock, but runs from the last interval that drafted.
        """
        gap = interval.gap
        if since_drafts and gap is not None and abs(since_drafts - gap) <= _CLOCK_ERROR:
            self.period = since_drafts
        elif gap and gap <= _LONGEST_PERIOD:
            if self.period is None or abs(self.period - gap) > _CLOCK_ERROR:
                self.period = gap
        elif self.period is None and since_drafts and since_drafts <= _LONGEST_PERIOD:
            self.period = since_drafts
        return self.period


class VllmLog:
    """Makes a reading of each of vLLM's intervals."""

    def __init__(self) -> None:
        self._ledger = Ledger("log", "interval")
        self._servers: OrderedDict[Group, _Server] = OrderedDict()
        self._v0_totals: RunningTotals | None = None

    def feed(self, line: str) -> None:
        if _DRAFT_LINE.search(line):
            self._add_drafts(line)
        elif _V0_LINE in line:
            self._add_v0_totals(line)
        elif "generation throughput" in line:
            self._open_interval(line)
        elif "Starting vLLM" in line:
            source = source_of(line)
            if source in self._servers:
                self._close(self._servers.pop(source))
            self._ledger.restart(source)

    def count_answers(self, text: str) -> None:
        """Count the requests that some whole lines log as answered.

        They are most of a log, so they are not fed one by one.
        """
        self._ledger.answers += len(_ANSWERED.findall(text))

    def finish(self) -> CounterFile | None:
        for server in self._servers.values():
            self._close(server, may_be_cut=True)
            if server.untimed:
                self._ledger.distrust_tokens()
        if self._v0_totals:
            return self._ledger.finish([*self._v0_totals.notes(), _V0_NOTE])
        return self._ledger.finish()

    def _server(self, source: Group) -> _Server:
        if source not in self._servers:
            self._servers[source] = _Server()
            if len(self._servers) > MOST_GROUPS:
                self._close(self._servers.popitem(last=False)[1])
        return self._servers[source]

    def _open_interval(self, line: str) -> None:
        source = source_of(line)
        server = self._server(source)
        self._close(server)
        generated_a_second = ratio_in(_GENERATED_A_SECOND, line)
        if generated_a_second is None or self._v0_totals:
            return
        rank = count_in(_ENGINE, line)
        group = source if rank is None else (*source, f"rank {rank}")
        time = time_of(line)
        last_time = server.last_times.get(group)
        gap = None
        if time is not None and last_time is not None and time > last_time:
            gap = time - last_time
        server.last_times[group] = time if generated_a_second.value else None  # idle from now on
        server.open_interval = _Interval(group, time, generated_a_second.value, gap)

    def _close(self, server: _Server, may_be_cut: bool = False) -> None:
        """Count a server's open interval as one in which nothing was drafted."""
        interval = server.open_interval
        server.open_interval = None
        if interval is None or not interval.generated_a_second or self._v0_totals:
            return
        seconds = server.seconds(interval, None)
        if seconds is None:
            server.untimed.append(interval)
            if len(server.untimed) > _MOST_UNTIMED:
                self._ledger.distrust_tokens()
                server.untimed = []
            return
        self._add_untimed(server, seconds)
        self._add_undrafted(interval, seconds, may_be_cut)

    def _add_untimed(self, server: _Server, seconds: float) -> None:
        for interval in server.untimed:
            self._add_undrafted(interval, seconds, may_be_cut=False)
        server.untimed = []

    def _add_undrafted(self, interval: _Interval, seconds: float, may_be_cut: bool) -> None:
        self._ledger.add(
            Stated(
                VLLM,
                interval.group,
                interval.time,
                drafted=0,
                tokens=round(interval.generated_a_second * seconds),
                tokens_are_exact=False,
                may_be_cut=may_be_cut,
            )
        )

    def _add_drafts(self, line: str) -> None:
        stated = _stated_in(line)
        server = self._server(stated.group)
        if server.open_interval and not _is_same_time(server.open_interval.time, stated.time):
            server.open_interval = None  # lines are missing between the two
        if interval := server.open_interval:
            server.open_interval = None
            stated.group = interval.group
            drafted_a_second = ratio_in(_DRAFTED_A_SECOND, line)
            since_drafts = None
            if stated.drafted and drafted_a_second and drafted_a_second.value:
                since_drafts = stated.drafted / drafted_a_second.value
            if seconds := server.seconds(interval, since_drafts):
                self._add_untimed(server, seconds)
                stated.tokens = round(interval.generated_a_second * seconds)
        self._ledger.add(stated)

    def _add_v0_totals(self, line: str) -> None:
        if self._v0_totals is None:
            self._v0_totals = RunningTotals()
        slots, drafted, tokens = (count_in(pattern, line) for pattern in _V0_COUNTS.values())
        if not slots or drafted is None or tokens is None:
            self._ledger.leave_out("the figures are incomplete")
            return
        source = source_of(line)
        steps = drafted / slots
        counts = {"steps": steps, "drafted": drafted, "accepted": tokens - steps}
        rise = self._v0_totals.rise(source, counts)
        self._ledger.add(
            Stated(
                VLLM,
                source,
                time_of(line),
                steps=rise["steps"],
                drafted=rise["drafted"],
                accepted=rise["accepted"],
            )
        )


def _is_same_time(first: float | None, second: float | None) -> bool:
    return first is None or second is None or abs(first - second) <= _CLOCK_ERROR


def _stated_in(line: str) -> Stated:
    """The figures in a line on drafts, whose order and number differ between versions."""
    stated = Stated(
        VLLM,
        source_of(line),
        time_of(line),
        drafted=count_in(_DRAFTED, line),
        verified=count_in(_VERIFIED, line),
        accepted=count_in(_ACCEPTED, line),
        tokens_are_exact=False,
        length=ratio_in(_LENGTH, line),
        rate=ratio_in(_RATE, line, scale=0.01),
        survival=shares_in(_SURVIVAL, line),
    )
    if stated.length and stated.survival:
        accepted_a_step = sum(share.value for share in stated.survival)
        error = stated.length.error + len(stated.survival) * stated.survival[0].error
        if abs(accepted_a_step - stated.length.value) <= error:
            stated.length = Rounded(stated.length.value + 1, stated.length.error)
            stated.remarks.append(_NO_BONUS)
    return stated
