"""What must hold between a trace's fields. Analyses rely on it and check nothing again."""

from collections.abc import Sequence, Sized

from tracing.format.trace import MAX_CANDIDATES, Inside, Step, Trace


def matching_prefix(path: Sequence[int], text: Sequence[int]) -> int:
    """How many leading tokens the two share."""
    pairs = enumerate(zip(path, text, strict=False))
    return next((i for i, (a, b) in pairs if a != b), min(len(path), len(text)))


def contradiction(trace: Trace) -> str | None:
    """The first way in which the trace contradicts itself, if it does."""
    text, position, used = trace.text_ids, len(trace.prompt.token_ids), set(trace.text_ids)
    if trace.kind == "replay" and not trace.source:
        return "it is a replay with no source"
    if trace.output.token_ids[1:] != [token for step in trace.steps for token in step.emitted]:
        return "its steps do not rebuild its output"
    if (kept := trace.redacted) and {len(kept.types), len(kept.thinking)} != {len(text) - position}:
        return "what it keeps of its redacted text has another length than its output"
    if trace.excerpt and trace.excerpt.tokens_before >= position:
        return "it is an excerpt with no prompt"
    for index, step in enumerate(trace.steps):
        ahead = text[position + 1 : position + 1 + step.verified]
        if step.position != position or step.anchor != text[position]:
            problem: str | None = "its anchor is not the last committed token"
        elif trace.run.method == "plain" and step.path:
            problem = "plain decoding has no path"
        elif not step.accepted <= step.verified <= len(step.path):
            problem = "accepted, verified and the path's length are out of order"
        elif trace.kind == "replay" and step.accepted != matching_prefix(step.path, ahead):
            problem = "accepted is not the prefix of the path that matches the text"
        elif trace.kind == "run" and not _emits_its_path(step, step is trace.steps[-1]):
            problem = "emitted is not the accepted drafts and one more token"
        else:
            problem = _misshapen(step)
        if problem:
            return f"in step {index}, {problem}"
        position += len(step.emitted)
        used |= step.token_ids()
    if unknown := used - trace.tokens.keys():
        return f"token {min(unknown)} is not in its token table"
    return None


def _emits_its_path(step: Step, last: bool) -> bool:
    kept, whole = min(step.accepted, len(step.emitted)), step.accepted + 1
    fits = len(step.emitted) <= whole if last else len(step.emitted) == whole
    return fits and step.emitted[:kept] == step.path[:kept]


def _misshapen(step: Step) -> str | None:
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
    if step.scores is not None and not (
        len(step.scores) == slots
        and all(_is_grid(grid, k if slot else 1, k) for slot, grid in enumerate(step.scores))
    ):
        return f"scores is not 1 x {k} and then {k} x {k} for each slot"
    lists: dict[str, tuple[Sized | None, int]] = {
        "picks": (step.picks, slots),
        "unpenalized": (step.unpenalized, step.verified),
        "confidence": (step.confidence, slots),
        "target_top": (step.target_top, step.verified + 1),
    }
    for name, (values, length) in lists.items():
        if values is not None and len(values) != length:
            return f"{name} does not have {length} entries"
    if any(not len(top.ids) == len(top.p) == len(top.logprobs) for top in step.target_top or ()):
        return "target_top has lists of different lengths"
    if step.inside and not _fits(step.inside, slots):
        return f"inside is not of {slots} slots in each layer"
    return None


def _fits(inside: Inside, slots: int) -> bool:
    layers, shares = len(inside.predictions), inside.neighbour
    groups = len(shares[0][0]) if shares and shares[0] else 0
    return (
        _is_grid(inside.predictions, layers, slots)
        and all(len(one.ids) == len(one.p) for layer in inside.predictions for one in layer)
        and all(
            len(grids) == layers and all(_is_grid(grid, slots, columns) for grid in grids)
            for grids, columns in ((inside.attention, 3), (shares, groups))
            if grids is not None
        )
    )


def _is_grid(grid: Sequence[Sized], rows: int, columns: int) -> bool:
    return len(grid) == rows and (rows == 0 or (columns > 0 and set(map(len, grid)) == {columns}))
