"""The report that compares servers' files."""

from tracing.features.servers.changes import (
    LEAST_BARE_CHANGE,
    LEAST_CHANGE,
    AcceptanceChange,
    SpeedChange,
)
from tracing.features.servers.counter_report import rate_words
from tracing.features.servers.server_comparison import ComparedFile, FilePair, ServerComparison
from tracing.features.servers.speed_report import (
    MEASURES,
    load_words,
    side_by_side,
    speed_charts,
    speed_table,
)
from tracing.report.blocks import Block, cautions, table
from tracing.report.verdict import verdict_block

_CHANGE = "Change (95% interval)"
_OUTCOMES = {
    "higher": "higher",
    "lower": "lower",
    "not clear": "no clear difference",
    "too few samples": "too few measurements to tell",
    "other traffic": "prompts or answers differ in length",
}
_SPEED_OUTCOMES = _OUTCOMES | {"higher": "faster", "lower": "slower"}
_SPEED_NOTE = (
    f"Speeds are in tokens a second. A change counts as clear if it is over {LEAST_CHANGE:.0%} and "
    "its interval does not include zero. With no interval, it must be over "
    f"{LEAST_BARE_CHANGE:.0%}. The files cannot show that the hardware and the prompts were the "
    "same."
)


def server_comparison_report(comparison: ServerComparison) -> list[Block]:
    """The verdicts, then the figures behind them, and last each file's own speeds."""
    verdicts = [pair.verdict for pair in comparison.pairs]
    blocks = [verdict_block(verdict.kind, verdict.lead, verdict.detail) for verdict in verdicts]
    blocks += cautions(comparison.warnings)
    blocks.append(_files_table(comparison.files))
    blocks += [_speeds_table(pair) for pair in comparison.pairs if pair.speeds]
    speeds_by_name = {
        f"{file.letter}: {file.file}": file.speeds for file in comparison.files if file.speeds
    }
    charts = speed_charts({name: speeds.by_load for name, speeds in speeds_by_name.items()})
    blocks += side_by_side(charts)
    if any(pair.acceptance for pair in comparison.pairs):
        blocks.append(_acceptance_table(comparison.pairs))
    own_speeds = [speed_table(name, speeds) for name, speeds in speeds_by_name.items()]
    return blocks + side_by_side(own_speeds)


def _files_table(files: list[ComparedFile]) -> Block:
    rows = [
        (
            file.letter,
            file.file,
            f"{file.engine}'s {file.form}",
            _length_words(file),
            rate_words(file.acceptance_rate),
        )
        for file in files
    ]
    note = ""
    if not all(file.drafts for file in files):
        note = "A file that shows no drafts is taken to be from a server with no drafter."
    columns = ("", "File", "Kind", "Tokens a step", "Drafts accepted")
    return table("Files", note, columns, rows, wide=True)


def _length_words(file: ComparedFile) -> str:
    if not file.drafts:
        return "no drafts"
    if file.acceptance_length is None:
        return "not known"
    if file.over_all_steps:
        return f"{file.acceptance_length:.2f}"
    return f"{file.acceptance_length:.2f} in steps that drafted"


def _speeds_table(pair: FilePair) -> Block:
    rows = [
        (
            MEASURES[change.measure].capitalize(),
            load_words(change.running, change.request_rate),
            f"{change.before:,.1f}",
            f"{change.after:,.1f}",
            _change_words(change),
            _SPEED_OUTCOMES[change.outcome],
        )
        for change in pair.speeds
    ]
    columns = ("Speed of", "Requests at once", pair.before, pair.after, _CHANGE, "Result")
    title = f"Speed at about the same load: {pair.after} against {pair.before}"
    return table(title, _SPEED_NOTE, columns, rows, wide=True)


def _acceptance_table(pairs: list[FilePair]) -> Block:
    rows = [
        (
            f"{pair.after} against {pair.before}",
            f"{change.after:.2f} against {change.before:.2f}",
            _change_words(change),
            _OUTCOMES[change.outcome],
            "all steps" if change.over_all_steps else "steps that drafted",
        )
        for pair in pairs
        if (change := pair.acceptance)
    ]
    note = "Different prompts change acceptance too, and counters do not say what the prompts were."
    columns = ("Files", "Tokens a step", _CHANGE, "Result", "Counted over")
    return table("Acceptance", note, columns, rows, wide=True)


def _change_words(change: SpeedChange | AcceptanceChange) -> str:
    if change.interval is None:
        return f"{change.change:+z.0%}"
    low, high = change.interval
    return f"{change.change:+z.0%} ({max(low, -1):+z.0%} to {high:+z.0%})"
