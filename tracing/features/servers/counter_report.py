"""The report on an engine's counters. It draws only what the file holds."""

from tracing.features.servers.counter_summary import CounterSummary
from tracing.report.blocks import Block, axis, bars, chart, line, share_axis, table, with_interval
from tracing.report.palette import COLOURS

_FORMS = {"log": "log", "metrics": "/metrics", "responses": "responses"}


def counters_table(s: CounterSummary) -> Block:
    rows = [("Acceptance length", with_interval(s.acceptance_length, s.acceptance_length_interval))]
    if s.acceptance_rate is not None:
        rows.append(("Acceptance rate, accepted over drafted", f"{s.acceptance_rate:.1%}"))
    if s.steps is not None:
        rows.append(("Steps, drafted, accepted", f"{s.steps:,}, {s.drafted:,}, {s.accepted:,}"))
    rows.append((f"{s.unit.capitalize()}s", f"{s.readings:,}"))
    notes = ["The interval is 95%, over requests."] * bool(s.acceptance_length_interval) + s.notes
    title = f"From {s.engine}'s {_FORMS[s.form]}: {s.file}"
    return table(title, " ".join(notes), ("Measure", "Value"), rows, wide=True)


def counters_report(s: CounterSummary) -> list[Block]:
    return [counters_table(s), *[_by_slot(s)] * bool(s.survival), *_trends(s)]


def _by_slot(s: CounterSummary) -> Block:
    slots = range(len(s.survival))
    data = [
        bars(slots, s.survival, name="survival"),
        line(slots, s.conditional, COLOURS["wanted"], name="conditional"),
    ]
    note = "Survival is of all steps; conditional, of those that accepted the slot before."
    return chart("By slot", note, data, axis("slot", dtick=1), share_axis("accepted"))


def _trends(s: CounterSummary) -> list[Block]:
    if len(s.trend) < 2:
        return []
    if (span := s.trend[-1].seconds) is None:
        x, across = [float(point.number) for point in s.trend], axis(s.unit, tickformat="d")
    else:
        unit, size = (
            ("hours", 3600) if span > 7200 else ("minutes", 60) if span > 120 else ("seconds", 1)
        )
        x = [(point.seconds or 0) / size for point in s.trend]
        across = axis(f"{unit} since the first {s.unit}", hoverformat=".1f")
    each = s.trend[0].number
    note = f"Each point pools {each:,} {s.unit}s." if each > 1 else f"Each point is one {s.unit}."
    lengths = [line(x, [point.acceptance_length for point in s.trend], COLOURS["accepted"])]
    up = axis("tokens a step", rangemode="tozero", hoverformat=".2f")
    charts = [chart("Acceptance length over time", note, lengths, across, up)]
    if s.acceptance_rate is not None:
        rates = [line(x, [point.acceptance_rate for point in s.trend], COLOURS["bonus"])]
        charts.append(
            chart("Acceptance rate over time", note, rates, across, share_axis("of drafts"))
        )
    return charts
