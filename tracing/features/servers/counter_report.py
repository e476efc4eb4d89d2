"""The report on an engine's counters. It draws only what the file holds."""

from typing import Any

from tracing.features.servers.counter_summary import CounterSummary
from tracing.report.blocks import Block, axis, bars, chart, line, share_axis, table, with_interval
from tracing.report.palette import COLOURS

_FORMS = {"log": "log", "metrics": "/metrics", "responses": "responses"}
_MINUTE = 60  # seconds
_HOUR = 3600


def counters_table(summary: CounterSummary) -> Block:
    """The table of headline figures."""
    length = with_interval(summary.acceptance_length, summary.acceptance_length_interval)
    rows = [("Acceptance length", length)]
    if summary.acceptance_rate is not None:
        rows.append(("Acceptance rate, accepted over drafted", f"{summary.acceptance_rate:.1%}"))
    if summary.steps is not None:
        counts = f"{summary.steps:,}, {summary.drafted:,}, {summary.accepted:,}"
        rows.append(("Steps, drafted, accepted", counts))
    rows.append((f"{summary.unit.capitalize()}s", f"{summary.readings:,}"))
    notes = summary.notes
    if summary.acceptance_length_interval:
        notes = ["The interval is 95%, over requests.", *notes]
    title = f"From {summary.engine}'s {_FORMS[summary.form]}: {summary.file}"
    return table(title, " ".join(notes), ("Measure", "Value"), rows, wide=True)


def counters_report(summary: CounterSummary) -> list[Block]:
    """The table, and the charts that the file has figures for."""
    blocks = [counters_table(summary)]
    if summary.survival:
        blocks.append(_by_slot(summary))
    return blocks + _trends(summary)


def _by_slot(summary: CounterSummary) -> Block:
    slots = range(len(summary.survival))
    data = [
        bars(slots, summary.survival, name="survival"),
        line(slots, summary.conditional, COLOURS["wanted"], name="conditional"),
    ]
    note = "Survival is of all steps; conditional, of those that accepted the slot before."
    return chart("By slot", note, data, axis("slot", dtick=1), share_axis("accepted"))


def _trends(summary: CounterSummary) -> list[Block]:
    """The charts of acceptance over time; none if there is only one point."""
    points = summary.trend
    if len(points) < 2:
        return []
    x, x_axis = _along_the_trend(summary)
    readings_a_point = points[0].number
    if readings_a_point > 1:
        note = f"Each point pools {readings_a_point:,} {summary.unit}s."
    else:
        note = f"Each point is one {summary.unit}."
    lengths = [line(x, [point.acceptance_length for point in points], COLOURS["accepted"])]
    y_axis = axis("tokens a step", rangemode="tozero", hoverformat=".2f")
    charts = [chart("Acceptance length over time", note, lengths, x_axis, y_axis)]
    if summary.acceptance_rate is not None:
        rates = [line(x, [point.acceptance_rate for point in points], COLOURS["bonus"])]
        charts.append(
            chart("Acceptance rate over time", note, rates, x_axis, share_axis("of drafts"))
        )
    return charts


def _along_the_trend(summary: CounterSummary) -> tuple[list[float], dict[str, Any]]:
    """Each point's x, and the axis: by time if the readings have it, and else by their number."""
    span = summary.trend[-1].seconds
    if span is None:
        return [float(point.number) for point in summary.trend], axis(summary.unit, tickformat="d")
    unit, unit_seconds = _time_unit(span)
    times = [(point.seconds or 0) / unit_seconds for point in summary.trend]
    return times, axis(f"{unit} since the first {summary.unit}", hoverformat=".1f")


def _time_unit(span: float) -> tuple[str, int]:
    """The unit in which to draw a span of so many seconds, and its size in seconds."""
    if span > 2 * _HOUR:
        return "hours", _HOUR
    if span > 2 * _MINUTE:
        return "minutes", _MINUTE
    return "seconds", 1
