"""What any engine's log line may hold: its time, the server that wrote it, and numbers."""

import re
from datetime import UTC, datetime

from tracing.counters.stated import Group, Rounded
from tracing.format.trace import MAX_SLOTS

COUNT = r"(\d{1,15})"
DECIMAL = r"(\d{1,6}\.\d{1,17})"
_DECIMAL = re.compile(DECIMAL)
_CLOCK = re.compile(r"(?:(\d{4})-)?(\d\d-\d\d)[T ](\d\d:\d\d:\d\d)")
_SINCE_START = re.compile(r"(?<![\d.])(\d{1,9})\.(\d\d\.\d{3})\.\d{3} ")  # llama.cpp's
_LEAP_YEAR = 2000  # vLLM leaves out the year, so take one that has every day
_LONGEST_PREFIX = 300
# The prefixes that tell servers apart, and what to call a server that has one.
_SOURCES = (
    (re.compile(r"^\[pod/([\w.-]+)"), "pod {}"),
    (re.compile(r"^(?!task|slot|id )([\w.-]+) +\| "), "{}"),  # Docker Compose
    (re.compile(r"^\[ ?(\d{4,5})\] "), "port {}"),  # llama.cpp's router
    (re.compile(r"pid=(\d+)[,)]"), "process {}"),
)


def time_of(line: str) -> float | None:
    """A line's time in seconds, by the clock or since the server's start; None if it has none."""
    if match := _CLOCK.search(line):
        year, day, time_of_day = match.groups()
        try:
            when = datetime.fromisoformat(f"{year or _LEAP_YEAR}-{day}T{time_of_day}")
        except ValueError:
            return None
        return when.replace(tzinfo=UTC).timestamp()
    if match := _SINCE_START.search(line):
        minutes, seconds = match.groups()
        return 60 * int(minutes) + float(seconds)
    return None


def source_of(line: str) -> Group:
    """The server that wrote a line, as far as its prefix says."""
    return tuple(
        name.format(match[1])
        for pattern, name in _SOURCES
        if (match := pattern.search(line, 0, _LONGEST_PREFIX))
    )


def count_in(pattern: re.Pattern[str], line: str) -> int | None:
    """The count that a pattern finds in a line, if any."""
    match = pattern.search(line)
    return int(match[1]) if match else None


def ratio_in(pattern: re.Pattern[str], line: str, scale: float = 1) -> Rounded | None:
    """The ratio that a pattern finds in a line, if any."""
    match = pattern.search(line)
    return Rounded.parse(match[1], scale) if match else None


def shares_in(pattern: re.Pattern[str], line: str) -> list[Rounded] | None:
    """The list of shares, one a slot, that a pattern finds in a line, if any."""
    match = pattern.search(line)
    if not match:
        return None
    return [Rounded.parse(share) for share in _DECIMAL.findall(match[1])[:MAX_SLOTS]] or None
