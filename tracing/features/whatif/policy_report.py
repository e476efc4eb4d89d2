"""The report of exact what-if: what to deploy, a table of some policies, and their segments."""

from collections.abc import Sequence
from itertools import groupby

from dflash2.english import counted, in_a_sentence
from tracing.features.whatif.engine_settings import THIS_PROGRAM
from tracing.features.whatif.policy_results import PolicyResult
from tracing.features.whatif.policy_segments import SegmentResult
from tracing.features.whatif.recommendation import ServerChoice
from tracing.features.whatif.result import ExactWhatIf
from tracing.report.blocks import Block, cautions, table, text, with_interval
from tracing.report.segment_label import segment_label
from tracing.request.flags import for_the_command_line

_USUAL_ROWS = 8
_MOST_SEGMENT_COLUMNS = 4
_WHOLE_TABLE = {"wide": True, "explains": [0, 1]}
# The kinds that fill the table, in the order in which they get a place.
_USUAL_KINDS = ("chain", "ngram", "verify", "block", "tree", "no-selector", "oracle", "cutoff")

_EACH_SERVERS_BEST = "The best that each server can run, even if its lead is unconfirmed:"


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
    others = [row.policy for row in exact.policies if row.policy not in names]
    return [*names, *others[: max(0, _USUAL_ROWS - len(names))]]


def shown_rows(exact: ExactWhatIf, wanted: Sequence[str]) -> list[PolicyResult]:
    """The baseline, the `wanted` policies and those that the advice names."""
    names = {exact.policies[0].policy, *wanted, *exact.advised()}
    return _kinds_together([row for row in exact.policies if row.policy in names])


def policy_table(exact: ExactWhatIf, wanted: Sequence[str]) -> Block:
    """The table of the `shown_rows`.

    The recorded run also gets a row, if its drafter or its steps are not the baseline's.
    """
    rows = shown_rows(exact, wanted)
    timed = any(row.speed_up for row in rows)
    note = _table_note(exact, rows, timed)
    title = "Policies"
    if len(rows) < len(exact.policies):
        title = f"{len(rows)} of the {len(exact.policies)} policies tried"
    columns = ["Policy", "What a step verifies", "Steps", "Tokens a step"]
    columns += ["Estimated speed-up", "Change in speed"] if timed else ["Change"]
    if recorded := exact.differing_record():
        rows.append(recorded)
    return table(title, note, columns, [_cells(row, timed) for row in rows])


def _table_note(exact: ExactWhatIf, rows: list[PolicyResult], timed: bool) -> str:
    """What the table's figures are, and why any interval is missing."""
    note = f"Each change is from {exact.labels[rows[0].policy]}"
    lows = [row.speed_low if timed else row.low for row in rows[1:]]
    if None not in lows:
        note += ", with its 95% interval."
    elif any(low is not None for low in lows):
        note += ", with its 95% interval where there is enough to tell."
    else:
        note += ". A 95% interval needs more prompts or a longer answer."
    if timed and exact.costs:
        assumed = ", at assumed costs" if exact.costs.are_assumed else ""
        note += f" Speed-ups are over plain decoding{assumed}."
    if sampled := [row.policy for row in rows if row.drafts == "sampled"]:
        note += f" The drafts of {in_a_sentence(sampled)} are sampled, so those steps are averages."
    return note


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
    note = "Tokens a step for each kind of text. In brackets is that text's share of all steps."
    columns = ["Segment", *(exact.labels.get(policy, policy) for policy in policies)]
    return [table("Where the steps go", note, columns, rows, wide=True)]


def _segment_cell(row: SegmentResult | None) -> str:
    if row is None:
        return "–"
    return f"{row.acceptance_length:.2f} ({row.share_of_steps:.0%})"


def server_settings(exact: ExactWhatIf) -> str:
    """Lines that say how to set the advised policy, and each server's own best one."""
    advice = exact.advice
    baseline = exact.policies[0].policy
    lines = []
    if list(advice.settings) == [THIS_PROGRAM]:
        lines.append("No server has your method. The best that each can run without it:")
    elif advice.policy and all(choice.policy != advice.policy for choice in advice.servers):
        for engine, setting in advice.settings.items():
            if engine != THIS_PROGRAM:
                lines += [f"{engine}: {exact.labels[advice.policy]}", f"  {setting}"]
        lines += ["", _EACH_SERVERS_BEST]
    elif advice.policy is None and any(choice.policy != baseline for choice in advice.servers):
        lines += [f"No change from {exact.labels[baseline]} is advised.", _EACH_SERVERS_BEST]
    for _, alike in groupby(advice.servers, lambda choice: (choice.policy, choice.setting)):
        lines += _server_lines(list(alike), exact.labels)
    return "\n".join(lines)


def _server_lines(alike: list[ServerChoice], labels: dict[str, str]) -> list[str]:
    """The heading and the setting for servers that share both their policy and its setting."""
    choice = alike[0]
    servers = in_a_sentence(f"{server.engine} {server.version or ''}".strip() for server in alike)
    figure = counted(round(choice.steps), "step")
    if choice.speed_up:
        figure = f"about {choice.speed_up:.2f}× plain decoding"
    heading = f"{servers}: {labels[choice.policy]}, {figure}"
    if not choice.was_run:
        heading += " (setting read from its source, not run)"
    lines = [heading, f"  {choice.setting}"]
    if choice.note:
        lines.append(f"  {choice.note}")
    return lines


def exact_report(exact: ExactWhatIf) -> list[Block]:
    """The whole report, for a page that has no app behind it to pick policies with."""
    headline, *reasons = for_the_command_line(exact.advice.text).splitlines()
    return [
        *cautions(exact.warnings),
        text(headline, " ".join(reasons), code=server_settings(exact) or None, wide=True),
        policy_table(exact, [row.policy for row in exact.policies]) | _WHOLE_TABLE,
        *segment_table(exact, []),
    ]
