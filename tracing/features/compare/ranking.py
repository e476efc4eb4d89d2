"""The scoreboard's verdict: which run gives the most tokens a step, and how sure that is."""

from dflash2.english import in_a_sentence
from dflash2.errors import listed
from tracing.features.compare.scoreboard import RunScore, Scoreboard, letter
from tracing.report.blocks import Block
from tracing.report.names import telling_names
from tracing.report.segment_label import segment_label
from tracing.report.verdict import verdict_block
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.headline import has_estimate


def run_labels(board: Scoreboard) -> list[str]:
    """What a sentence calls each run: its letter, with its method if the runs' methods differ."""
    names = telling_names([side.headers[0].run for side in board.sides])
    letters = [letter(run) for run in range(len(names))]
    if len(set(names)) == 1 or any(map(_mixes_methods, board.sides)):
        return letters
    return [f"{label} ({name})" for label, name in zip(letters, names, strict=True)]


def _mixes_methods(traces: TraceSet) -> bool:
    first = traces.headers[0].run
    return any(len(set(telling_names([first, header.run]))) > 1 for header in traces.headers)


def ranking_verdict(board: Scoreboard) -> Block:
    """The verdict on which run gives the most tokens a step.

    It names no run as the best: that takes speed, and a step of one run may cost more.
    """
    if len(board.runs) == 1:
        return verdict_block("one run", f"This run gives {_figure(board, 0)} tokens a step.", "")
    leader, *others = sorted(
        range(len(board.runs)), key=lambda run: -board.scores[run].acceptance_length
    )
    leads = {run: board.between(run, leader) for run in others}
    behind = [run for run in others if leads[run].clear]
    close = [run for run in others if not leads[run].clear]
    if close:
        kind, lead, sentences = _no_winner(board, leader, {run: leads[run] for run in close})
        sentences += _behind(board, leader, close, behind)
    else:
        kind, lead, sentences = _winner(board, leader, others[0], leads[others[0]])
    return verdict_block(kind, lead, " ".join(sentences + _hidden_falls(board)))


def _figure(board: Scoreboard, run: int) -> str:
    """A run's tokens a step, as a sentence gives them."""
    figure = f"{board.scores[run].acceptance_length:.2f}"
    return f"an estimated {figure}" if has_estimate(board.sides[run]) else figure


def _winner(
    board: Scoreboard, leader: int, runner_up: int, margin: RunScore
) -> tuple[str, str, list[str]]:
    """The kind, the lead and the other sentences, if the leader is clearly ahead of every run."""
    assert margin.difference is not None and margin.difference_interval is not None
    labels = run_labels(board)
    low, high = margin.difference_interval
    decimals = 2 if round(low, 2) else 3  # so that a small lead does not read as none
    most = "more" if len(labels) == 2 else "the most"
    lead = (
        f"{labels[leader]} gives {most} tokens a step: {_figure(board, leader)}, against "
        f"{_figure(board, runner_up)} for {labels[runner_up]}."
    )
    sentences = [
        f"Its lead of {margin.difference:.{decimals}f} is unlikely to be chance: the 95% interval "
        f"is {low:.{decimals}f} to {high:.{decimals}f}.",
        "Whether it is also faster depends on how long its steps take.",
    ]
    return "most tokens a step", lead, sentences


def _no_winner(
    board: Scoreboard, leader: int, margins: dict[int, RunScore]
) -> tuple[str, str, list[str]]:
    """The kind, the lead and the other sentences, if the leader's `margins` may be chance."""
    labels = run_labels(board)
    contenders = sorted([leader, *margins])
    level = [run for run in contenders if _is_level(board, run, leader)]
    if level == contenders:
        names = in_a_sentence(labels[run] for run in level)
        figure = _figure(board, max(level, key=lambda run: has_estimate(board.sides[run])))
        return "no clear lead", f"{names} are level, at {figure} tokens a step.", []

    first, *others = contenders
    figures = [f"{labels[first]} gives {_figure(board, first)} tokens a step"]
    figures += [f"{labels[run]} gives {_figure(board, run)}" for run in others]
    lead = f"No clear winner: {in_a_sentence(figures)}."
    gaps = "That gap" if len(contenders) == 2 else "Those gaps"
    if any(margin.difference_interval for margin in margins.values()):
        return "no clear lead", lead, [f"{gaps} may be chance."]
    return "no interval", lead, [f"{gaps} may be chance: it takes more prompts to tell."]


def _is_level(board: Scoreboard, run: int, other: int) -> bool:
    """Whether two runs' tokens a step are the same in the two decimals that are shown."""
    lengths = (board.scores[run].acceptance_length, board.scores[other].acceptance_length)
    return round(lengths[0], 2) == round(lengths[1], 2)


def _behind(board: Scoreboard, leader: int, close: list[int], behind: list[int]) -> list[str]:
    """The sentence on the runs that are clearly behind the leader, if there are any."""
    if not behind:
        return []
    labels = run_labels(board)
    names = in_a_sentence(labels[run] for run in behind)
    figures = in_a_sentence(_figure(board, run) for run in behind)
    verb = "is" if len(behind) == 1 else "are"
    ahead = letter(leader)
    if all(_is_clearly_below(board.between(rival, run)) for rival in close for run in behind):
        ahead = "both" if len(close) == 1 else "them all"
    return [f"{names} {verb} clearly behind {ahead}, at {figures}."]


def _hidden_falls(board: Scoreboard) -> list[str]:
    """A sentence for each run that is clearly below A on some tags, though not on the whole."""
    sentences = []
    for run, overall in enumerate(board.scores):
        tags = [
            segment_label(group.tag, group.value)
            for group in board.groups
            if _is_clearly_below(group.scores[run])
        ]
        if tags and not _is_clearly_below(overall):
            sentences.append(f"On {listed(tags)}, {letter(run)} is clearly below A.")
    return sentences


def _is_clearly_below(score: RunScore | None) -> bool:
    return score is not None and score.clear and (score.difference or 0) < 0
