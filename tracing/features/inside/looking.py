"""Drafting some steps of a trace again, to see inside the drafter."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from dflash2.advice import Advice, Use
from dflash2.errors import UserError
from dflash2.proposers import METHODS
from tracing.engines.listener import NOBODY, Listener
from tracing.engines.model_cache import MODELS
from tracing.engines.replaying import check_replayable
from tracing.format.trace import Inside, Prediction, Run, Step, Trace
from tracing.report.inside_view import doubt_of
from tracing.request.options import options_from
from tracing.runs.sameness import other_weights

if TYPE_CHECKING:
    from torch import Tensor

    from dflash2.known_text.layer_readings import Insides
    from dflash2.model.drafter import Drafter

_BEST = 3


def has_insides(run: Run) -> bool:
    return run.drafts_blocks and run.method in METHODS


def with_insides(
    trace: Trace,
    steps: Iterable[int] | None,
    changes: Mapping[str, Any],
    listener: Listener = NOBODY,
) -> Trace:
    """A copy in which these steps, or all that drafted, have their `inside`."""
    if not has_insides(trace.run):
        raise UserError("Only a DFlash2, DFlash or DSpark drafter can be looked into.")
    drafted = [index for index, step in enumerate(trace.steps) if step.path]
    wanted = drafted if steps is None else sorted(set(steps))
    if wrong := set(wanted).difference(drafted):
        raise UserError(
            f"Nothing was drafted in step {min(wrong)}. The trace has {len(trace.steps)} steps, "
            "counted from 0."
        )
    from dflash2.known_text.layer_readings import look_inside
    from dflash2.known_text.teacher_forcing import TeacherForcing

    options, found = options_from(trace, changes), list(trace.steps)
    with MODELS.pytorch(options, listener.progress) as engine:
        check_replayable(engine, trace)
        _check_same_weights(trace.run, engine.describe(options.settings))
        assert engine.proposer is not None and engine.drafter is not None
        forcing = TeacherForcing(engine.target, engine.proposer, trace.text_ids, trace.run.selector)
        for done, index in enumerate(wanted):
            listener.progress(f"Looking inside step {index}", done / len(wanted))
            step = found[index]
            seen = look_inside(forcing, step.position, len(step.path))
            found[index] = step.model_copy(update={"inside": _record(seen, step, engine.drafter)})
        used = set[int]().union(*(found[index].token_ids() for index in wanted))
        tokens = {token: engine.chat.token(token) for token in used} | trace.tokens
    doubts = [doubt for index in wanted if (doubt := doubt_of(trace.run, found[index]))]
    if doubts:
        listener.tell(doubts[0])
    return trace.model_copy(update={"steps": found, "tokens": tokens})


def _check_same_weights(then: Run, now: Run) -> None:
    for role, revision in (("target", "revision"), ("drafter", "drafter_revision")):
        if hashes := other_weights(getattr(then, role), getattr(now, role)):
            raise UserError(
                Advice(
                    f"The trace's {role} has the hash {hashes[0]}, and the one here {hashes[1]}, "
                    "so its insides would be another run's. Name the right one with ",
                    Use(role),
                    " or ",
                    Use(revision),
                    ".",
                )
            )


def _record(seen: "Insides", step: Step, drafter: "Drafter") -> Inside:
    p, columns = seen.logits.float().softmax(-1).topk(_BEST)
    layers = zip(drafter.token_ids(columns).tolist(), _rounded(p), strict=True)
    gap = None
    if step.unary:  # by rank, since two close candidates may change places
        again = seen.logits[-1].float().topk(len(step.unary[0])).values
        gap = round(float((again - again.new_tensor(step.unary)).abs().max()), 4)
    return Inside(
        predictions=[[Prediction(ids=a, p=b) for a, b in zip(*x, strict=True)] for x in layers],
        attention=_rounded(seen.attention),
        neighbour=None if seen.neighbour is None else _rounded(seen.neighbour),
        logit_gap=gap,
    )


def _rounded(values: "Tensor") -> Any:
    return values.cpu().double().round(decimals=3).tolist()
