"""The report on an engine's counters. It draws only what the file holds."""

from typing import Any

from tracing.counters.units import unit_name
from tracing.features.servers.counter_summary import CounterSummary
from tracing.report.blocks import Block, axis, bars, chart, line, share_axis, table, with_interval
from tracing.report.palette import COLOURS

_FORMS = {"log": "log", "metrics": "/metrics", "responses": "responses", "benchmark": "benchmark"}
_MINUTE = 60  # seconds
_HOUR = 3600


def counters_table(summary: CounterSummary) -> Block:
    """The table of headline figures."""
    rows = [*_length_rows(summary), *_rate_rows(summary), *_count_rows(summary)]
    rows.append((_readings_label(summary), f"{summary.readings:,}"))
    notes = summary.notes
    if summary.acceptance_length_interval:
        notes = ["In brackets is the 95% interval, over the requests.", *notes]
    if summary.unit == "interval":
        notes = [*notes, "A period is the time that one of the server's reports covers."]
    title = f"From {summary.engine}'s {_FORMS[summary.form]}: {summary.file}"
    return table(title, " ".join(notes), ("Measure", "Value"), rows, wide=True, explains=[0])


def _readings_label(summary: CounterSummary) -> str:
    return f"{unit_name(summary.unit).capitalize()}s counted"


def _length_rows(summary: CounterSummary) -> list[tuple[str, str]]:
    label = "Tokens a step (acceptance length)"
    length = summary.acceptance_length
    if length is None:
        return [(label, "unknown")]
    engines_label = f"Tokens a step in the steps that drafted ({summary.engine}'s own figure)"
    shown = with_interval(length, summary.acceptance_length_interval)
    if not summary.over_all_steps:
        return [(engines_label, shown)]
    rows = [(label, shown)]
    if engine_length := differing_engine_length(summary):
        rows.append((engines_label, f"{engine_length:.2f}"))
    return rows


def _rate_rows(summary: CounterSummary) -> list[tuple[str, str]]:
    rows = []
    if summary.acceptance_rate not in (None, summary.engine_rate):
        label = "Share of drafts accepted (acceptance rate)"
        rows.append((label, f"{summary.acceptance_rate:.1%}"))
    if summary.engine_rate is not None:
        rows.append(
            (f"Acceptance rate as {summary.engine} counts it", f"{summary.engine_rate:.1%}")
        )
    return rows


def _count_rows(summary: CounterSummary) -> list[tuple[str, str]]:
    counts = {
        "Steps": summary.steps,
        "Steps that drafted": summary.drafting_steps,
        "Drafts made": summary.drafted,
        "Drafts verified": summary.verified,
        "Drafts accepted": summary.accepted,
    }
    if not summary.over_all_steps:
        del counts["Steps"]  # the file counts only those that drafted
    elif summary.drafting_steps == summary.steps:
        del counts["Steps that drafted"]
    return [(label, f"{count:,}") for label, count in counts.items() if count is not None]


def differing_engine_length(summary: CounterSummary) -> float | None:
    """The engine's own acceptance length, if it does not print as the one over all steps does."""
    engine_length = summary.engine_length
    length = summary.acceptance_length
    if engine_length is None or length is None or f"{engine_length:.2f}" == f"{length:.2f}":
        return None
    return engine_length


def groups_tables(summary: CounterSummary) -> list[Block]:
    """The table of each rank's, model's or server's figures; none if the file has only one."""
    if not summary.groups:
        return []
    columns = [
        "Rank, model or server",
        _readings_label(summary),
        "Tokens a step",
        "Drafts accepted",
    ]
    rows = [
        (group.name, group.readings, group.acceptance_length, rate_words(group.acceptance_rate))
        for group in summary.groups
    ]
    return [table("Each part of the file on its own", "", columns, rows, wide=True)]


def rate_words(rate: float | None) -> str | None:
    """An acceptance rate as a table's cell."""
    return None if rate is None else f"{rate:.1%}"


def gate_caveats(summary: CounterSummary) -> list[str]:
    """What someone must know who holds the acceptance length against a threshold."""
    caveats = []
    if not summary.over_all_steps:
        caveats.append(
            f"{summary.file} gives only {summary.engine}'s own acceptance length, over the steps "
            "that drafted. The length over all steps is unknown, and may be lower."
        )
    if summary.left_out:
        total = summary.readings + summary.left_out
        caveats.append(
            f"The acceptance length of {summary.file} leaves out {summary.left_out:,} of "
            f"{total:,} {unit_name(summary.unit)}s."
        )
    return caveats


def counters_report(summary: CounterSummary) -> list[Block]:
    """The tables, and the charts that the file has figures for."""
    blocks = [counters_table(summary), *groups_tables(summary)]
    if summary.survival:
        blocks.append(_by_slot(summary))
    return blocks + _trends(summary)


def _by_slot(summary: CounterSummary) -> Block:
    slots = range(len(summary.survival))
    data = [
        bars(slots, summary.survival, name="survival"),
        line(slots, summary.conditional, COLOURS["wanted"], name="if all before were accepted"),
    ]
    steps = "all steps" if summary.over_all_steps else "the steps that drafted"
    note = (
        f"The bars (survival) show the share of {steps} that accepted a slot's draft. The line "
        "(conditional acceptance) counts only the steps that accepted every draft before it."
    )
    x_axis = axis("slot", dtick=1)
    y_axis = share_axis("accepted")
    return chart("Acceptance by slot", note, data, x_axis, y_axis, name="acceptance-by-slot")


def _trends(summary: CounterSummary) -> list[Block]:
    """The charts of acceptance over time; none if there is only one point."""
    points = summary.trend
    if len(points) < 2:
        return []
    x, x_axis = _along_the_trend(summary)
    readings_a_point = points[0].number
    if readings_a_point > 1:
        note = f"Each point stands for {readings_a_point:,} {unit_name(summary.unit)}s."
    else:
        note = f"Each point is one {unit_name(summary.unit)}."
    charts = []
    if summary.acceptance_length is not None:
        lengths = [line(x, [point.acceptance_length for point in points], COLOURS["accepted"])]
        y_axis = axis("tokens a step", rangemode="tozero", hoverformat=".2f")
        title = "Tokens a step over time"
        charts.append(chart(title, note, lengths, x_axis, y_axis, name="tokens-over-time"))
    if summary.acceptance_rate is not None:
        rates = [line(x, [point.acceptance_rate for point in points], COLOURS["bonus"])]
        y_axis = share_axis("of drafts")
        title = "Drafts accepted over time"
        charts.append(chart(title, note, rates, x_axis, y_axis, name="accepted-over-time"))
    return charts


def _along_the_trend(summary: CounterSummary) -> tuple[list[float], dict[str, Any]]:
    """Each point's x, and the axis: by time if the readings have it, and else by their number."""
    reading = unit_name(summary.unit)
    span = summary.trend[-1].seconds
    if span is None:
        return [float(point.number) for point in summary.trend], axis(reading, tickformat="d")
    unit, unit_seconds = _time_unit(span)
    times = [(point.seconds or 0) / unit_seconds for point in summary.trend]
    return times, axis(f"{unit} since the first {reading}", hoverformat=".1f")


def _time_unit(span: float) -> tuple[str, int]:
    """The unit in which to draw a span of so many seconds, and its size in seconds."""
    if span > 2 * _HOUR:
        return "hours", _HOUR
    if span > 2 * _MINUTE:
        return "minutes", _MINUTE
    return "seconds", 1
