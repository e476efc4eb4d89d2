"""What must hold between a trace's fields. Analyses rely on it and check nothing again."""

from collections.abc import Sequence, Sized

from dflash2.english import counted
from tracing.format.trace import (
    MAX_CANDIDATES,
    MAX_SLOTS,
    Excerpt,
    Grid,
    Inside,
    Redacted,
    RedactedStep,
    Step,
    Totals,
    Trace,
)

_ATTENTION_SHARES = 3  # on the earlier context, on its last tokens, and on the block


def matching_prefix(path: Sequence[int], text: Sequence[int]) -> int:
    """How many leading tokens a path and a text share."""
    for index, (drafted, written) in enumerate(zip(path, text, strict=False)):
        if drafted != written:
            return index
    return min(len(path), len(text))


def contradiction(trace: Trace) -> str | None:
    """The first way in which the trace contradicts itself, if it does."""
    text = trace.text_ids
    prompt_length = len(trace.prompt.token_ids)
    if trace.kind == "replay" and not trace.source:
        return "it is a replay with no source"
    if trace.output.token_ids[1:] != [token for step in trace.steps for token in step.emitted]:
        return "its steps do not rebuild its output"
    if trace.redacted and (problem := _redaction_problem(trace, trace.redacted)):
        return problem
    if trace.own_steps is not None and (problem := _own_steps_problem(trace, trace.own_steps)):
        return problem
    if trace.excerpt and (problem := _excerpt_problem(trace.excerpt, prompt_length)):
        return problem

    position = prompt_length
    used_ids = set(text)
    for index, step in enumerate(trace.steps):
        if problem := _step_problem(trace, step, text, position):
            return f"in step {index}, {problem}"
        position += len(step.emitted)
        used_ids |= step.token_ids()
    if unknown := used_ids - trace.tokens.keys():
        return f"token {min(unknown)} is not in its token table"
    return None


def _own_steps_problem(trace: Trace, lengths: Sequence[int]) -> str | None:
    """How a replay's own steps fail to fit its text, if they do."""
    if trace.kind != "replay":
        return "it has `own_steps`, and is no replay"
    if sum(lengths) != len(trace.output.token_ids[1:]):
        return "`own_steps` does not add up to its output"
    if not all(1 <= length <= trace.run.verified + 1 for length in lengths):
        return "`own_steps` has a step of no tokens, or of more than a step can give"
    return None


def _excerpt_problem(excerpt: Excerpt, prompt_length: int) -> str | None:
    """What is wrong with an excerpt's account of the whole trace, if anything."""
    if excerpt.tokens_before >= prompt_length:
        return "it is an excerpt with no prompt"
    if excerpt.whole and not 1 <= (excerpt.whole.tally.length or 0) <= MAX_SLOTS + 1:
        return "`excerpt.whole` has an impossible acceptance length"
    return None


def _redaction_problem(trace: Trace, redacted: Redacted) -> str | None:
    """How what a redacted trace has kept fails to fit the trace, if it does."""
    output_length = len(trace.output.token_ids)
    for by_token in (redacted.thinking, redacted.types):
        if by_token is not None and len(by_token) != output_length:
            return "what it keeps of its redacted text has another length than its output"
    if redacted.steps is None:
        return "it is redacted, and lacks `redacted.steps`" if redacted.types is None else None
    if len(redacted.steps) != len(trace.steps):
        return "`redacted.steps` has another length than its steps"
    for index, (kept, step) in enumerate(zip(redacted.steps, trace.steps, strict=True)):
        if not _fits_its_step(kept, step):
            return f"in step {index}, `redacted` names a slot or a candidate that is not there"
    slots = sum(len(step.path) for step in trace.steps)
    if redacted.totals is None or not _totals_fit(redacted.totals, slots):
        return "`redacted.totals` is absent, or counts more drafts than there are"
    return None


def _fits_its_step(kept: RedactedStep, step: Step) -> bool:
    slots = len(step.path)
    k = len(step.candidates[0]) if step.candidates else 0
    for ranks in kept.paths.values():
        if len(ranks) != slots or not all(1 <= rank <= k for rank in ranks):
            return False
    return all(slot < slots for slot in [*kept.predictable, *kept.predictable_missed])


def _totals_fit(totals: Totals, slots: int) -> bool:
    for counts in (list(totals.kinds.values()), totals.confidence):
        if any(count.accepted > count.drafts for count in counts):
            return False
        if sum(count.drafts for count in counts) > slots:
            return False
    return totals.greedy_drafts is None or totals.greedy_drafts.drafts <= slots


def _step_problem(trace: Trace, step: Step, text: Sequence[int], position: int) -> str | None:
    """What is wrong with a step whose anchor should be at `position` in the text, if anything."""
    ahead = text[position + 1 : position + 1 + step.verified]
    if step.position != position or step.anchor != text[position]:
        return "its anchor is not the last committed token"
    if trace.run.method == "plain" and step.path:
        return "plain decoding has no path"
    if not step.accepted <= step.verified <= len(step.path):
        return "accepted, verified and the path's length are out of order"
    if trace.kind == "replay" and step.accepted != matching_prefix(step.path, ahead):
        return "accepted is not the prefix of the path that matches the text"
    if trace.kind == "run" and not _emits_its_path(step, is_last=step is trace.steps[-1]):
        return "emitted is not the accepted drafts and one more token"
    return _shape_problem(step)


def _emits_its_path(step: Step, is_last: bool) -> bool:
    """Whether a step emits its accepted drafts and one more token. The last may be cut short."""
    full_length = step.accepted + 1
    fits = len(step.emitted) <= full_length if is_last else len(step.emitted) == full_length
    kept = min(step.accepted, len(step.emitted))
    return fits and step.emitted[:kept] == step.path[:kept]


def _shape_problem(step: Step) -> str | None:
    """The first list or grid of a step that has the wrong size, if any has."""
    slots = len(step.path)
    k = len(step.candidates[0]) if step.candidates else 0
    if step.candidates and not 0 < k <= MAX_CANDIDATES:
        return f"a slot has {k} candidates; the limit is 1 to {MAX_CANDIDATES}"
    grids: dict[str, tuple[Sequence[Sized] | None, int]] = {
        "candidates": (step.candidates, slots),
        "unary": (step.unary, slots),
        "walk_scores": (step.walk_scores, slots),
        "q": (step.q, slots),
        "p": (step.p, step.verified),
        "logprobs": (step.logprobs, step.verified),
    }
    for name, (grid, rows) in grids.items():
        if grid is not None and not _is_grid(grid, rows, k):
            return f"{name} is not {rows} x {k}"
    if step.scores is not None and not _scores_fit(step.scores, slots, k):
        return f"scores is not 1 x {k} and then {k} x {k} for each slot"
    lists: dict[str, tuple[Sized | None, int]] = {
        "picks": (step.picks, slots),
        "unpenalized": (step.unpenalized, step.verified),
        "confidence": (step.confidence, slots),
        "target_top": (step.target_top, step.verified + 1),
    }
    for name, (values, length) in lists.items():
        if values is not None and len(values) != length:
            return f"{name} does not have {counted(length, 'entry', 'entries')}"
    if any(not len(top.ids) == len(top.p) == len(top.logprobs) for top in step.target_top or ()):
        return "target_top has lists of different lengths"
    if step.inside and not _inside_fits(step.inside, slots):
        return f"inside does not have {counted(slots, 'slot')} in each layer"
    return None


def _scores_fit(scores: list[Grid], slots: int, k: int) -> bool:
    """Whether slot 0 has one row of scores, for the anchor, and each later slot has K."""
    if len(scores) != slots:
        return False
    return all(_is_grid(grid, k if slot else 1, k) for slot, grid in enumerate(scores))


def _inside_fits(inside: Inside, slots: int) -> bool:
    """Whether each of the drafter's layers has an entry for every slot."""
    layers = len(inside.predictions)
    if not _is_grid(inside.predictions, layers, slots):
        return False
    for layer in inside.predictions:
        if any(len(prediction.ids) != len(prediction.p) for prediction in layer):
            return False
    if not _are_grids(inside.attention, layers, slots, _ATTENTION_SHARES):
        return False
    shares = inside.neighbour
    if shares is None:
        return True
    channel_groups = len(shares[0][0]) if shares and shares[0] else 0
    return _are_grids(shares, layers, slots, channel_groups)


def _are_grids(grids: list[Grid], count: int, rows: int, columns: int) -> bool:
    return len(grids) == count and all(_is_grid(grid, rows, columns) for grid in grids)


def _is_grid(grid: Sequence[Sized], rows: int, columns: int) -> bool:
    if len(grid) != rows:
        return False
    return rows == 0 or (columns > 0 and set(map(len, grid)) == {columns})
