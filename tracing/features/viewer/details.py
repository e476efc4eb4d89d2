"""Reports that list things: a set's prompts, and how a trace was made."""

import json
from typing import get_args

from tracing.format.trace import Trace
from tracing.report.blocks import Block, table, text
from tracing.runs.tables.header import Header
from tracing.runs.tables.outcomes import Cause
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.pooling import grouping_tags
from tracing.stats.summary import length_by_trace


def set_table(traces: TraceSet) -> Block:
    steps = traces.steps("cause")
    causes = steps.groupby(["trace", "cause"], observed=True).size().unstack(fill_value=0)
    known = [cause for cause in get_args(Cause) if cause in causes]
    commonest = causes[known].idxmax(axis=1).to_dict() if known else {}
    tags, served = (
        grouping_tags([x.tags for x in traces.headers])[:2],
        any(map(_served_length, traces.headers)),
    )
    rows = [
        (
            *(number + 1, header.prompt_start, *(header.tags.get(tag) for tag in tags), length),
            *[_served_length(header)] * served,
            *(header.steps, header.tokens),
            commonest.get(number, ""),
            "loops" if header.loops else header.finish_reason or header.status,
        )
        for number, (header, length) in enumerate(
            zip(traces.headers, length_by_trace(traces), strict=True)
        )
    ]
    columns = ["#", "Prompt", *tags, "Tokens a step", *["The server's tokens a step"] * served]
    columns += ["Steps", "Tokens", "Commonest cause", "Ending"]
    note = "Click a heading to sort, and a row to open it."
    return table(
        f"{len(traces):,} traces", note, columns, rows, opens=list(range(len(rows))), wide=True
    )


def _served_length(header: Header) -> float | None:
    counters = header.logged and header.logged.counters
    return (header.tokens - 1) / counters.steps if counters and counters.steps else None


def run_report(trace: Trace) -> list[Block]:
    def rows(values: dict[str, object]) -> list[tuple[str, str]]:
        shown = {key: value for key, value in values.items() if value not in (None, [], {})}
        return [(key, _plain(value)) for key, value in shown.items()]

    run, columns = trace.run.model_dump(mode="json", exclude_none=True), ("Field", "Value")
    drafter, assumed = run.pop("drafter_settings"), run.pop("assumed_settings", {})
    guesses = [(key, _plain(drafter.get(key, "")), how) for key, how in assumed.items()]
    stated = {k: x for k, x in drafter.items() if k not in assumed}
    note = "The drafter's config does not settle these."
    heading = {"kind": trace.kind, "source": trace.source, "status": trace.status}
    prompt = trace.prompt
    asked: dict[str, object] = {"tools": [tool.get("function", tool) for tool in prompt.tools]}
    asked |= prompt.model_dump(include={"tags", "template_args", "not_honoured"})
    asked["logged"] = trace.logged and trace.logged.model_dump(exclude_none=True)
    return [
        text("The prompt as the target read it", "", code=trace.prompt.rendered, wide=True),
        *[table("Request", "", columns, rows(asked), wide=True)] * bool(rows(asked)),
        table("Run", "", columns, rows(heading | run), span=2),
        *[table("Drafter settings in force", "", columns, rows(stated))] * bool(stated),
        *[table("Assumed settings", note, ("Setting", "In force", "Rule"), guesses, wide=True)]
        * bool(guesses),
    ]


def _plain(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_plain(item)}" for key, item in value.items())
    return value if isinstance(value, str) else json.dumps(value)
