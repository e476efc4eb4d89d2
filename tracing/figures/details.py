"""Reports that list things: findings, a set's prompts, and how a trace was made."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import get_args

from tracing.analysis.doctor import Finding
from tracing.analysis.statistics import length_by_trace
from tracing.figures.blocks import Block, table, text
from tracing.format.trace import Trace
from tracing.tables.outcomes import Cause
from tracing.tables.trace_set import TraceSet


def doctor_report(findings: Sequence[Finding]) -> list[Block]:
    """Without the selector's gain, which every trace has, and which the page gives elsewhere."""
    blocks = [{"type": "finding", **asdict(x)} for x in findings if x.code != "selector-gain"]
    if not warning_count(findings):
        note = "Nothing recorded points to a fault. A probe can find those that leave no mark."
        return [text("No warnings", note, wide=True), *blocks]
    return blocks


def warning_count(findings: Sequence[Finding]) -> int:
    return sum(finding.severity != "note" for finding in findings)


def set_table(traces: TraceSet) -> Block:
    steps = traces.steps("cause")
    causes = steps.groupby(["trace", "cause"], observed=True).size().unstack(fill_value=0)
    known = [cause for cause in get_args(Cause) if cause in causes]
    commonest = causes[known].idxmax(axis=1).to_dict() if known else {}
    rows = [
        (
            *(number + 1, header.prompt_start, length, header.steps, header.tokens),
            commonest.get(number, ""),
            "loops" if header.loops else header.finish_reason or header.status,
        )
        for number, (header, length) in enumerate(
            zip(traces.headers, length_by_trace(traces), strict=True)
        )
    ]
    columns = ("#", "Prompt", "Tokens a step", "Steps", "Tokens", "Commonest cause", "Ending")
    note = "Click a heading to sort, and a row to open it."
    return table(
        f"{len(traces):,} traces", note, columns, rows, opens=list(range(len(rows))), wide=True
    )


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
    return [
        text("The prompt as the target read it", "", code=trace.prompt.rendered, wide=True),
        table("Run", "", columns, rows(heading | run), span=2),
        *[table("Drafter settings in force", "", columns, rows(stated))] * bool(stated),
        *[table("Assumed settings", note, ("Setting", "In force", "Rule"), guesses, wide=True)]
        * bool(guesses),
    ]


def _plain(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_plain(item)}" for key, item in value.items())
    return value if isinstance(value, str) else json.dumps(value)
