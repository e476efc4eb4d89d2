"""Reports that list things: a set's prompts, and how a trace was made."""

import json
from collections.abc import Hashable, Mapping
from typing import get_args

from dflash2.english import counted
from tracing.format.trace import Trace
from tracing.report.blocks import Block, table, text
from tracing.runs.tables.header import Header
from tracing.runs.tables.outcomes import Cause
from tracing.runs.tables.trace_set import TraceSet
from tracing.runs.trace_names import trace_name
from tracing.stats.pooling import grouping_tags
from tracing.stats.summary import length_by_trace

_MOST_TAG_COLUMNS = 2
_COMMONEST_CAUSE = "Commonest end of a step"
_ENDINGS = {"stop": "finished", "length": "length limit", "cancelled": "unfinished"}


def set_table(traces: TraceSet) -> Block:
    """A table with a row for each trace of a set, which a click opens."""
    commonest = _commonest_causes(traces)
    tags = grouping_tags([header.tags for header in traces.headers])[:_MOST_TAG_COLUMNS]
    served = any(map(_served_length, traces.headers))
    has_files = traces.path(0) is not None

    columns = ["#", "File"] if has_files else ["#"]
    columns += ["Prompt", *tags, "Tokens a step"]
    if served:
        columns.append("The server's tokens a step")
    columns += ["Steps", "Tokens", _COMMONEST_CAUSE, "How the answer ended"]

    rows = []
    lengths = length_by_trace(traces)
    for number, (header, length) in enumerate(zip(traces.headers, lengths, strict=True)):
        row: list[object] = [number + 1]
        if has_files:
            row.append(trace_name(traces, number))
        row += [header.prompt_start, *(header.tags.get(tag) for tag in tags), length]
        if served:
            row.append(_served_length(header))
        steps = len(header.own_steps) if header.own_steps else header.steps
        row += [steps, header.tokens, commonest.get(number, ""), _ending(header)]
        rows.append(row)
    note = "Click a heading to sort, and a row to open it."
    block = table(counted(len(traces), "trace"), note, columns, rows, wide=True)
    return block | {"opens": list(range(len(rows))), "explains": [columns.index(_COMMONEST_CAUSE)]}


def _ending(header: Header) -> str:
    if header.loops:
        return "in a loop"
    reason = header.finish_reason or header.status
    return _ENDINGS.get(reason, reason)


def _commonest_causes(traces: TraceSet) -> Mapping[Hashable, object]:
    """The commonest cause of a step's end, by the number of each trace that has steps."""
    steps = traces.steps("cause")
    counts = steps.groupby(["trace", "cause"], observed=True).size().unstack(fill_value=0)
    causes = [cause for cause in get_args(Cause) if cause in counts]
    return counts[causes].idxmax(axis=1).to_dict() if causes else {}


def _served_length(header: Header) -> float | None:
    """The tokens a step by the server's own counters, if its log had them."""
    counters = header.logged.counters if header.logged else None
    if not counters or not counters.steps:
        return None
    return (header.tokens - 1) / counters.steps  # the first token is the prefill's


def run_report(trace: Trace) -> list[Block]:
    """How a trace was made: its prompt, its request, its run and the drafter's settings."""
    run = trace.run.model_dump(mode="json", exclude_none=True)
    drafter = run.pop("drafter_settings")
    assumed = run.pop("assumed_settings", {})
    if trace.redacted_steps is not None:
        run["seed"] = "(removed)"
    if trace.run.is_own_method:  # nothing says whether it has a walk or a selector
        del run["candidate_walk"]
        run["selector"] = "allowed" if trace.run.selector else "off"
    heading = {"kind": trace.kind, "source": trace.source, "status": trace.status}
    columns = ("Field", "Value")

    blocks = [text("The prompt as the target read it", "", code=trace.prompt.rendered, wide=True)]
    if request_rows := _rows(_request_fields(trace)):
        blocks.append(table("Request", "", columns, request_rows, wide=True))
    blocks.append(table("Run", "", columns, _rows(heading | run), span=2))
    stated = {key: value for key, value in drafter.items() if key not in assumed}
    if stated:
        blocks.append(table("Drafter settings in force", "", columns, _rows(stated)))
    if assumed:
        blocks.append(_assumed_table(assumed, drafter))
    return blocks


def _request_fields(trace: Trace) -> dict[str, object]:
    prompt = trace.prompt
    fields: dict[str, object] = {"tools": [tool.get("function", tool) for tool in prompt.tools]}
    fields |= prompt.model_dump(include={"tags", "template_args", "not_honoured"})
    if trace.logged:
        fields["logged"] = trace.logged.model_dump(exclude_none=True)
    return fields


def _assumed_table(rules: dict[str, str], in_force: dict[str, object]) -> Block:
    rows = [(key, _plain(in_force.get(key, "")), rule) for key, rule in rules.items()]
    note = "The drafter's config does not state these, so each was chosen by a rule."
    return table("Assumed settings", note, ("Setting", "In force", "Rule"), rows, wide=True)


def _rows(fields: dict[str, object]) -> list[tuple[str, str]]:
    """A row for each field that is not empty."""
    return [(key, _plain(value)) for key, value in fields.items() if value not in (None, [], {})]


def _plain(value: object) -> str:
    """A value as a cell's text, with no braces round a dict and no quotes round a text."""
    if isinstance(value, dict):
        return ", ".join(f"{key} {_plain(inner)}" for key, inner in value.items())
    if isinstance(value, list) and all(isinstance(item, int | float) for item in value):
        return ", ".join(map(json.dumps, value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
