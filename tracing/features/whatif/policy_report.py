"""The report of exact what-if: what to deploy, a table of some policies, and their segments."""

from collections.abc import Sequence
from itertools import groupby

from tracing.features.whatif.policy_results import PolicyResult
from tracing.features.whatif.policy_segments import SegmentResult
from tracing.features.whatif.recommendation import ServerChoice
from tracing.features.whatif.result import ExactWhatIf
from tracing.report.blocks import Block, table, text, with_interval
from tracing.report.segment_label import segment_label
from tracing.stats.intervals import NO_INTERVAL

_USUAL_ROWS = 8
_MOST_SEGMENT_COLUMNS = 4
# The kinds that fill the table, in the order in which they get a place.
_USUAL_KINDS = ("chain", "ngram", "verify", "block", "tree", "no-selector", "oracle", "cutoff")


def usual_rows(exact: ExactWhatIf) -> list[str]:
    """About eight policies: the baseline, those that the advice names, and one of several kinds."""
    names = dict.fromkeys([exact.policies[0].policy, *exact.advised()])
    if exact.larger_block:
        names[exact.larger_block] = None
    for kind in _USUAL_KINDS:
        of_kind = [
            row.policy
            for row in exact.policies
            if _kind(row) == kind and row.policy != exact.larger_block
        ]
        if of_kind and len(names) < _USUAL_ROWS and names.keys().isdisjoint(of_kind):
            names[of_kind[(len(of_kind) - 1) // 2]] = None
    return list(names)


def policy_table(exact: ExactWhatIf, shown: Sequence[str]) -> Block:
    """A row for the baseline, and for each policy that is `shown` or that the advice names.

    The recorded run gets one if its drafter or its steps are not the baseline's.
    """
    baseline = exact.policies[0]
    names = {baseline.policy, *shown, *exact.advised()}
    rows = _kinds_together([row for row in exact.policies if row.policy in names])
    hidden = len(exact.policies) - len(rows)
    note = f"Changes are from {baseline.policy}, on the same text, with 95% intervals."
    columns = ["Policy", "What a step verifies", "Steps", "Tokens a step"]
    timed = any(row.speed_up for row in rows)
    if timed:
        columns += ["Speed-up", "Change in speed"]
        note += " A speed-up is over plain decoding."
    else:
        columns.append("Change")
    if sampled := [row.policy for row in rows if row.drafts == "sampled"]:
        note += (
            f" These sample their drafts, so their steps are expected values: {', '.join(sampled)}."
        )
    lows = [row.speed_low if timed else row.low for row in rows[1:]]
    if lows and all(low is None for low in lows):
        note += f" {NO_INTERVAL}"
    elif None in lows:
        note += " Where one is missing, this text cannot give it."
    title = f"{len(rows)} of the {len(exact.policies)} policies tried" if hidden else "Policies"
    if recorded := exact.differing_record():
        rows.append(recorded)
    return table(title, note, columns, [_cells(row, timed) for row in rows])


def _kinds_together(rows: list[PolicyResult]) -> list[PolicyResult]:
    """The rows in order, except that each joins the earlier ones of its kind."""
    kinds = [_kind(row) for row in rows]
    return sorted(rows, key=lambda row: kinds.index(_kind(row)))


def _kind(row: PolicyResult) -> str:
    return row.policy.partition(":")[0]


def _cells(row: PolicyResult, timed: bool) -> list[object]:
    cells = [row.policy, row.meaning, round(row.steps), row.acceptance_length]
    if timed:
        return [*cells, row.speed_up, _speed_change(row)]
    return [*cells, _change(row)]


def _change(row: PolicyResult) -> str:
    interval = None if row.low is None else (row.low, row.high or 0)
    return with_interval(row.change, interval, "+")


def _speed_change(row: PolicyResult) -> str:
    if row.speed_change is None:
        return "–"
    change = f"{row.speed_change:+z.0%}"
    if row.speed_low is None:
        return change
    return f"{change} ({row.speed_low:+z.0%} to {row.speed_high:+z.0%})"


def segment_table(exact: ExactWhatIf, wanted: Sequence[str]) -> list[Block]:
    """The table of where the steps go, or no block if the text is all of one segment.

    Its columns are the baseline, the `wanted` policies and those that the advice names.
    """
    policies = [exact.policies[0].policy]
    if recorded := exact.differing_record():
        policies.append(recorded.policy)
    policies = list(dict.fromkeys([*policies, *wanted, *exact.advised()]))[:_MOST_SEGMENT_COLUMNS]
    by_segment: dict[tuple[str | None, str | None], dict[str, SegmentResult]] = {}
    for row in exact.segments:
        if row.policy in policies:
            by_segment.setdefault((row.tag, row.value), {})[row.policy] = row
    parts = [key for key in by_segment if key[0] is None]
    if len(parts) == 1:
        del by_segment[parts[0]]  # it would repeat the table of policies
    if not by_segment:
        return []
    rows = [
        [segment_label(*key), *(_segment_cell(results.get(policy)) for policy in policies)]
        for key, results in by_segment.items()
    ]
    note = "Tokens a step under each policy and, in brackets, the segment's share of its steps."
    return [table("Where the steps go", note, ["Segment", *policies], rows, wide=True)]


def _segment_cell(row: SegmentResult | None) -> str:
    if row is None:
        return "–"
    return f"{row.acceptance_length:.2f} ({row.share_of_steps:.0%})"


def deployment(exact: ExactWhatIf) -> Block:
    """The block that says what to deploy, with each server's setting."""
    advice = exact.advice
    lines = []
    for _, alike in groupby(advice.servers, lambda choice: (choice.policy, choice.setting)):
        lines += _server_lines(list(alike))
    return text("What to deploy", advice.text, code="\n".join(lines) or None, wide=True)


def _server_lines(alike: list[ServerChoice]) -> list[str]:
    """The heading and the setting for servers that share both their policy and its setting."""
    choice = alike[0]
    servers = ", ".join(f"{server.engine} {server.version or ''}".strip() for server in alike)
    figure = f"{choice.speed_up:.2f}×" if choice.speed_up else f"{choice.steps:,.0f} steps"
    heading = f"{servers}: {choice.policy}, {figure}"
    if not choice.was_run:
        heading += " (the setting was read from its source, not run)"
    lines = [heading, f"  {choice.setting}"]
    if choice.note:
        lines.append(f"  {choice.note}")
    return lines
