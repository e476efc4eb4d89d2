"""The report on a server's speeds, and the words for their measures and loads."""

from collections.abc import Mapping, Sequence
from itertools import cycle

from dflash2.english import in_a_sentence
from tracing.counters.speeds import Measure, Speed, Speeds
from tracing.report.blocks import Block, axis, chart, line, table
from tracing.report.palette import COLOURS
from tracing.report.plot_text import literal

MEASURES: dict[Measure, str] = {
    "server": "the whole server, decoding only",
    "server with prefill": "the whole server, with prefill",
    "request": "one request, after its first token",
    "benchmark": "the whole benchmark, with prefill",
    "benchmark request": "one of the benchmark's requests, after its first token",
}
_SAMPLES = {
    "log": "Periods",
    "metrics": "Periods",
    "responses": "Requests",
    "benchmark": "Benchmarks",
}
_LINE_COLOURS = ("accepted", "wanted", "bonus", "other", "penalty", "sky", "rejected", "grey")


def load_words(running: float | None, request_rate: float | None) -> str:
    """A load as a table's cell, such as "4" or "2 a second, at most 8 at once"."""
    if request_rate is None:
        return "not known" if running is None else f"{round(running, 1):g}"
    rate = f"{request_rate:g} a second"
    return rate if running is None else f"{rate}, at most {running:g} at once"


def speed_table(name: str, speeds: Speeds) -> Block:
    """The table of one file's speeds, with a row for each measure and load."""
    is_of_requests = speeds.form == "log" and any(s.measure == "request" for s in speeds.by_load)
    samples = "Requests" if is_of_requests else _SAMPLES[speeds.form]
    columns = (
        "Speed of",
        "Requests at once",
        "Tokens a second",
        f"{samples} measured",
    )
    rows = [
        (
            MEASURES[speed.measure].capitalize(),
            load_words(speed.running, speed.request_rate),
            f"{speed.tokens_per_second:,.1f}",
            speed.samples,
        )
        for speed in speeds.by_load
    ]
    return table(f"Speed in {name}", " ".join(speed_notes(speeds)), columns, rows, wide=True)


def speed_notes(speeds: Speeds) -> list[str]:
    """What the reader must know of a file's speeds."""
    notes = []
    if not speeds.by_load:
        notes.append("The load was never steady, so the file gives no speed.")
    if len(speeds.models) > 1:
        notes.append(f"These speeds mix several models: {in_a_sentence(speeds.models)}.")
    if speeds.starts > 1:
        notes.append(f"These speeds mix {speeds.starts:,} servers, or restarts of one.")
    return notes + speeds.notes


def speed_charts(speeds_by_name: Mapping[str, Sequence[Speed]]) -> list[Block]:
    """A chart of speed against load for each measure that has several loads, with a line a name."""
    charts = []
    for measure, words in MEASURES.items():
        lines = []
        loads: set[object] = set()
        for (name, speeds), colour in zip(speeds_by_name.items(), cycle(_LINE_COLOURS)):
            points = [s for s in speeds if s.measure == measure and _is_on_the_axis(s)]
            if points:
                running = [point.running for point in points]
                heights = [point.tokens_per_second for point in points]
                lines.append(line(running, heights, COLOURS[colour], name=literal(name)))
                loads.update(point.load() for point in points)
        if len(loads) > 1:
            x_axis = axis("requests at once", rangemode="tozero", hoverformat=".1f")
            y_axis = axis("tokens a second", rangemode="tozero", hoverformat=",.1f")
            note = f"The speed of {words}."
            chart_name = f"speed-of-{measure.replace(' ', '-')}"
            figure = chart("Speed by load", note, lines, x_axis, y_axis, name=chart_name)
            charts.append(figure | {"wide": True})
    return charts


def speed_report(name: str, speeds: Speeds | None) -> list[Block]:
    """The table and the charts of one file's speeds, if it has any."""
    if speeds is None:
        return []
    blocks = [speed_table(name, speeds), *speed_charts({"": speeds.by_load})]
    return side_by_side(blocks)


def side_by_side(blocks: list[Block]) -> list[Block]:
    """Some wide blocks, two to a row if that leaves no gap."""
    if len(blocks) % 2:
        return blocks
    return [block | {"wide": False, "half": True} for block in blocks]


def _is_on_the_axis(speed: Speed) -> bool:
    return speed.running is not None and speed.request_rate is None
