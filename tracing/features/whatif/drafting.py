"""The lattices that exact what-if needs: found where they are kept, or else drafted and kept."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from dflash2.advice import Advice, Use
from dflash2.errors import UserError
from dflash2.settings import Settings
from tracing.engines.interface import Progress, silent
from tracing.engines.model_cache import MODELS
from tracing.engines.replaying import check_replayable
from tracing.features.whatif import lattices
from tracing.features.whatif.kept import kept_for
from tracing.features.whatif.lattices import NO_CANDIDATE, AnswerLattices, limit_of, spellings_of
from tracing.features.whatif.policies import Policy
from tracing.features.whatif.tallies import Drafted
from tracing.format.trace import Run, Trace
from tracing.request.loading_again import chooses_quantization
from tracing.request.method_again import method_notices, method_of
from tracing.request.models import LOADING
from tracing.request.options import options_from
from tracing.runs.methods import runs_here
from tracing.runs.sameness import other_weights, same_drafting
from tracing.runs.tables.trace_set import TraceSet

if TYPE_CHECKING:
    from tracing.engines.pytorch import TransformersEngine

Arrays = dict[str, Any]  # NumPy arrays by name
_HUGE = 6e4  # what is not finite becomes this, which 16 bits hold
_PADDING = {
    "candidates": NO_CANDIDATE,
    "unary": np.nan,
    "transitions": np.nan,
    "confidence": np.nan,
}


def drafts_as_recorded(traces: TraceSet, runs: Sequence[Run], changes: Mapping[str, Any]) -> bool:
    """Whether `runs`, which `drafting_runs` gave for these changes, draft as the traces did."""
    recorded = [header.run for header in traces.headers]
    if all(map(method_of, recorded)):  # a user's method must be named, even to change nothing
        return all(map(same_drafting, recorded, runs))
    return _changes_nothing(changes)


def drafting_notices(traces: TraceSet, runs: Sequence[Run]) -> list[str]:
    """What to tell if a user's method, as `runs` have it, is not as the traces had it."""
    return method_notices([header.run for header in traces.headers], runs[0])


def _changes_nothing(changes: Mapping[str, Any]) -> bool:
    """Whether these changes leave the drafting as it was, so that it gives the run's lattices."""
    if chooses_quantization(changes):  # which changes the features that the drafter reads
        return False
    return all(key in LOADING or value is None for key, value in changes.items())


def drafting_runs(
    traces: TraceSet, changes: Mapping[str, Any], progress: Progress = silent
) -> list[Run]:
    """The run that says how each trace is to be drafted.

    If `changes` name other models than the trace's own, they are loaded to find that out.
    """
    runs = [header.run for header in traces.headers]
    unusable = next((run for run in runs if not runs_here(run)), None)
    if unusable and not changes.get("drafter"):
        why = f"only vLLM runs {unusable.method}" if unusable.drafter else "it had no drafter"
        raise UserError(
            Advice(
                f"A trace cannot be drafted again: {why}. Name one to try with ",
                Use("drafter"),
                ".",
            )
        )
    if _changes_nothing(changes):
        return runs
    for number in range(len(traces)):
        options = options_from(traces.load(number), changes)
        with MODELS.pytorch(options, progress) as engine:
            runs[number] = engine.describe(options.settings)
    if runs[0].drafter is None:
        raise UserError(
            Advice("Exact what-if needs a drafter. Name one with ", Use("drafter"), ".")
        )
    return runs


def drafted(
    traces: TraceSet,
    runs: Sequence[Run],
    policies: Sequence[Policy],
    changes: Mapping[str, Any],
    progress: Progress = silent,
) -> Iterator[Drafted]:
    """Yield each trace's lattices for these policies, drafting those that are not kept yet.

    A user's method that is named drafts afresh, since its hash leaves out the data that it loads.
    """
    for number, run in enumerate(runs):
        kept = kept_for(traces, number, run, policies)
        if run.is_own_method and changes.get("drafter"):
            kept = dict.fromkeys(kept)
        by_slots = {size: answer for size, answer in kept.items() if answer}
        missing_sizes = sorted(kept.keys() - by_slots.keys())
        if missing_sizes:
            report = _progress_within(progress, number, len(runs))
            by_slots |= _draft_and_keep(traces, number, run, missing_sizes, changes, report)
        yield number, run, by_slots


def _progress_within(progress: Progress, number: int, total: int) -> Progress:
    """A callback that reports the progress of one trace as that of the whole set."""

    def report(text: str, share: float | None) -> None:
        progress(text, (number + (share or 0)) / total)

    return report


def _draft_and_keep(
    traces: TraceSet,
    number: int,
    run: Run,
    sizes: Sequence[int],
    changes: Mapping[str, Any],
    progress: Progress,
) -> dict[int, AnswerLattices]:
    header = traces.headers[number]
    trace = traces.load(number)
    options = options_from(trace, changes)
    with MODELS.pytorch(options, progress) as engine:
        _check_same(engine, trace, run, options.settings)
        by_slots = draft(engine, trace, limit_of(header), sizes, options.settings, progress)
    for size in sizes:
        lattices.keep(lattices.key_of(header, run, size), traces.path(number), by_slots[size])
    return by_slots


def _check_same(engine: "TransformersEngine", trace: Trace, run: Run, settings: Settings) -> None:
    """Refuse an engine whose models are not those that `run` names."""
    check_replayable(engine, trace)
    here = engine.describe(settings)
    for role in ("target", "drafter"):
        recorded = getattr(run, role)
        if not other_weights(recorded, getattr(here, role)):
            continue
        if role == "drafter" and run.is_own_method:
            raise UserError(f"{recorded.name} was edited while it drafted. Start again.")
        raise UserError(
            Advice(
                f"The weights of {recorded.name} have changed since the trace was made. "
                "To draft with them as they are now, name it with ",
                Use(role),
                ".",
            )
        )


def draft(
    engine: "TransformersEngine",
    trace: Trace,
    limit: int,
    sizes: Sequence[int],
    settings: Settings,
    progress: Progress = silent,
) -> dict[int, AnswerLattices]:
    """Draft at every position of the trace's answer. Each size is the slots of a full block."""
    from dflash2.known_text.every_position import drafted_everywhere

    assert engine.proposer is not None
    text = trace.text_ids
    start = len(trace.prompt.token_ids)
    anchors = len(text) - start - 1
    arrays_by_size: dict[int, Arrays] = {
        size: {"widths": np.zeros(anchors, np.int16)} for size in sizes
    }
    pieces = drafted_everywhere(engine.target, engine.proposer, text, start, limit, sizes, settings)
    for size, position, tensors in pieces:
        progress("Drafting at every position", (position - start) / anchors)
        piece = _as_stored({name: tensor.float().numpy() for name, tensor in tensors.items()})
        _copy_rows(piece, arrays_by_size[size], position - start, size)

    by_slots = {}
    for size, arrays in arrays_by_size.items():
        arrays.setdefault("path", np.zeros((anchors, size), np.int32))  # lookup may never match
        arrays.setdefault("candidates", arrays["path"][..., None])
        used = {
            *text,
            *np.unique(arrays["path"]).tolist(),
            *np.unique(arrays["candidates"]).tolist(),
        }
        used.discard(NO_CANDIDATE)
        spellings = spellings_of({token: engine.chat.token(token) for token in used})
        by_slots[size] = AnswerLattices(np.array(text, np.int32), start, limit, spellings, **arrays)
    return by_slots


def _copy_rows(piece: Arrays, whole: Arrays, first_row: int, slots: int) -> None:
    """Copy the arrays of a few anchors into the whole answer's, which grow to hold them."""
    anchors = len(whole["widths"])
    for name, values in piece.items():
        if name not in whole:
            shape = (anchors, slots, *values.shape[2:])
            whole[name] = np.full(shape, _PADDING.get(name, 0), values.dtype)
        more_candidates = np.subtract(values.shape[2:], whole[name].shape[2:]).clip(min=0)
        if more_candidates.any():
            margins = [(0, 0), (0, 0), *((0, more) for more in more_candidates)]
            whole[name] = np.pad(whole[name], margins, constant_values=_PADDING[name])
        rows = slice(first_row, first_row + len(values))
        whole[name][rows][tuple(map(slice, values.shape))] = values
        if name == "path":
            whole["widths"][rows] = values.shape[1]


def _as_stored(arrays: Arrays) -> Arrays:
    """Turn the drafter's arrays into the fields of `AnswerLattices`.

    Scores are stored without their unary part. What is left is small, so 16 bits keep about three
    decimals of it.
    """
    if (ids := arrays.pop("ids", None)) is None:
        return {}
    if (scores := arrays.pop("scores", None)) is not None:
        arrays["transitions"] = scores
        if "unary" in arrays:  # a user's method may give scores alone
            with np.errstate(invalid="ignore"):
                arrays["transitions"] = scores - arrays["unary"][..., None, :]
    stored = {name: np.nan_to_num(values).clip(-_HUGE, _HUGE) for name, values in arrays.items()}
    if "transitions" in stored:
        stored["transitions"] = stored["transitions"].astype(np.float16)
    ids = ids.astype(np.int32)
    return stored | {"path": ids[..., -1], "candidates": ids[..., :-1]}
