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
from tracing.features.whatif.kept import can_draft, kept_for
from tracing.features.whatif.lattices import AnswerLattices, limit_of, spellings_of
from tracing.features.whatif.policies import Policy
from tracing.features.whatif.tallies import Drafted
from tracing.format.trace import Run, Trace
from tracing.request.models import LOADING
from tracing.request.options import options_from
from tracing.runs.sameness import other_weights
from tracing.runs.tables.trace_set import TraceSet

if TYPE_CHECKING:
    from tracing.engines.pytorch import TransformersEngine

_HUGE = 6e4  # what is not finite becomes this, which 16 bits hold


def is_own_drafter(changes: Mapping[str, Any]) -> bool:
    """If so, drafting gives the lattices that it gave in the run."""
    return all(key in LOADING or value is None for key, value in changes.items())


def drafting_runs(
    traces: TraceSet, changes: Mapping[str, Any], progress: Progress = silent
) -> list[Run]:
    """How each trace is to be drafted. Other models than its own are loaded to find that out."""
    runs = [header.run for header in traces.headers]
    foreign = next((run for run in runs if not can_draft(run)), None)
    if foreign and not changes.get("drafter"):
        why = f"only vLLM runs {foreign.method}" if foreign.drafter else "it had no drafter"
        raise UserError(
            Advice(
                f"A trace cannot be drafted again: {why}. Name one to try with ",
                Use("drafter"),
                ".",
            )
        )
    if is_own_drafter(changes):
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
    for number, run in enumerate(runs):
        kept, header = kept_for(traces, number, run, policies), traces.headers[number]
        found = {size: one for size, one in kept.items() if one}
        if sizes := sorted(kept.keys() - found.keys()):

            def report(text: str, share: float | None, number: int = number) -> None:
                progress(text, (number + (share or 0)) / len(runs))

            trace = traces.load(number)
            options = options_from(trace, changes)
            with MODELS.pytorch(options, report) as engine:
                _check_same(engine, trace, run, options.settings)
                found |= draft(engine, trace, limit_of(header), sizes, options.settings, report)
            for size in sizes:
                lattices.keep(lattices.key_of(header, run, size), traces.path(number), found[size])
        yield number, run, found


def _check_same(engine: "TransformersEngine", trace: Trace, run: Run, settings: Settings) -> None:
    check_replayable(engine, trace)
    here = engine.describe(settings)
    for role in ("target", "drafter"):
        then = getattr(run, role)
        if other_weights(then, getattr(here, role)):
            raise UserError(
                Advice(
                    f"The weights of {then.name} have changed since the trace was made. "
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
    """By the slots of a full block."""
    from dflash2.known_text.every_position import drafted_everywhere

    assert engine.proposer is not None
    text, start = trace.text_ids, len(trace.prompt.token_ids)
    count = len(text) - start - 1
    arrays: dict[int, dict[str, Any]] = {n: {"widths": np.zeros(count, np.int16)} for n in sizes}
    pieces = drafted_everywhere(engine.target, engine.proposer, text, start, limit, sizes, settings)
    for size, position, tensors in pieces:
        progress("Drafting at every position", (position - start) / count)
        for name, x in _stored({name: x.float().numpy() for name, x in tensors.items()}).items():
            if name not in arrays[size]:
                arrays[size][name] = np.zeros((count, size, *x.shape[2:]), x.dtype)
            rows = slice(position - start, position - start + len(x))
            arrays[size][name][rows, : x.shape[1]] = x
            if name == "path":
                arrays[size]["widths"][rows] = x.shape[1]
    found = {}
    for size, own in arrays.items():
        own.setdefault("path", np.zeros((count, size), np.int32))  # lookup may never match
        own.setdefault("candidates", own["path"][..., None])
        used = {*text, *np.unique(own["path"]).tolist(), *np.unique(own["candidates"]).tolist()}
        spellings = spellings_of({token: engine.chat.token(token) for token in used})
        found[size] = AnswerLattices(np.array(text, np.int32), start, limit, spellings, **own)
    return found


def _stored(arrays: dict[str, Any]) -> dict[str, Any]:
    """The transitions alone are small numbers, so 16 bits keep about three decimals of them."""
    if (ids := arrays.pop("ids", None)) is None:
        return {}
    if (scores := arrays.pop("scores", None)) is not None:
        with np.errstate(invalid="ignore"):
            arrays["transitions"] = scores - arrays["unary"][..., None, :]
    found = {name: np.nan_to_num(x).clip(-_HUGE, _HUGE) for name, x in arrays.items()}
    if "transitions" in found:
        found["transitions"] = found["transitions"].astype(np.float16)
    ids = ids.astype(np.int32)
    return found | {"path": ids[..., -1], "candidates": ids[..., :-1]}
