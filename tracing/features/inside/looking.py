"""Drafting some steps of a trace again, to see inside the drafter."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from dflash2.advice import Advice, Drop, Use
from dflash2.english import counted
from dflash2.errors import UserError
from dflash2.proposers import METHODS
from tracing.engines.listener import NOBODY, Listener
from tracing.engines.model_cache import MODELS
from tracing.engines.replaying import check_replayable
from tracing.format.trace import Inside, Prediction, Run, Step, Trace
from tracing.report.inside_view import doubt_of
from tracing.request.loading_again import loading_notices
from tracing.request.options import options_from
from tracing.runs.sameness import other_weights

if TYPE_CHECKING:
    from torch import Tensor

    from dflash2.known_text.layer_readings import Insides
    from dflash2.model.drafter import Drafter

_TOP_PREDICTIONS = 3  # kept for each layer and slot
_ONLY_BLOCK_DRAFTERS = "Only a DFlash2, DFlash or DSpark drafter can be looked into."


def has_insides(run: Run) -> bool:
    """Whether this run's drafter can be looked into."""
    return run.drafts_blocks and run.method in METHODS


def with_insides(
    trace: Trace,
    steps: Iterable[int] | None,
    changes: Mapping[str, Any],
    listener: Listener = NOBODY,
) -> Trace:
    """A copy of the trace in which these steps, or all that drafted, have their `inside`."""
    if not has_insides(trace.run):
        raise UserError(_ONLY_BLOCK_DRAFTERS)
    wanted = _steps_to_look_into(trace, steps)
    from dflash2.known_text.layer_readings import look_inside
    from dflash2.known_text.teacher_forcing import TeacherForcing

    options = options_from(trace, changes)
    new_steps = list(trace.steps)
    with MODELS.pytorch(options, listener.progress) as engine:
        if engine.proposer is None or engine.drafter is None:
            raise UserError(Advice(f"{_ONLY_BLOCK_DRAFTERS} ", Drop("drafter"), "."))
        check_replayable(engine, trace)
        _check_same_weights(trace.run, engine.describe(options.settings))
        prompt_length = len(trace.prompt.token_ids)
        forcing = TeacherForcing(
            engine.target, engine.proposer, trace.text_ids, prompt_length, trace.run.selector
        )
        for done, index in enumerate(wanted):
            listener.progress(f"Looking inside step {index}", done / len(wanted))
            step = new_steps[index]
            readings = look_inside(forcing, step.position, len(step.path))
            inside = _as_recorded(readings, step, engine.drafter)
            new_steps[index] = step.model_copy(update={"inside": inside})
        used = set[int]().union(*(new_steps[index].token_ids() for index in wanted))
        tokens = {token: engine.chat.token(token) for token in used} | trace.tokens
    for notice in loading_notices([trace.run], changes):
        listener.tell(notice)
    for index in wanted:
        if doubt := doubt_of(trace.run, new_steps[index]):
            listener.tell(doubt)
            break
    return trace.model_copy(update={"steps": new_steps, "tokens": tokens})


def _steps_to_look_into(trace: Trace, steps: Iterable[int] | None) -> list[int]:
    """The given steps in order, or all that drafted. A step without drafts is refused."""
    drafted = [index for index, step in enumerate(trace.steps) if step.path]
    if steps is None:
        return drafted
    wanted = set(steps)
    if undrafted := wanted.difference(drafted):
        raise UserError(
            f"Nothing was drafted in step {min(undrafted)}. The trace has "
            f"{counted(len(trace.steps), 'step')}, counted from 0."
        )
    return sorted(wanted)


def _check_same_weights(recorded: Run, loaded: Run) -> None:
    for role, revision in (("target", "revision"), ("drafter", "drafter_revision")):
        if hashes := other_weights(getattr(recorded, role), getattr(loaded, role)):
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


def _as_recorded(readings: "Insides", step: Step, drafter: "Drafter") -> Inside:
    """The readings of one step, in the form that a trace keeps."""
    p, columns = readings.logits.float().softmax(-1).topk(_TOP_PREDICTIONS)  # [layers, slots, top]
    predictions = []
    for layer_ids, layer_p in zip(drafter.token_ids(columns).tolist(), _rounded(p), strict=True):
        slots = zip(layer_ids, layer_p, strict=True)
        predictions.append([Prediction(ids=ids, p=chances) for ids, chances in slots])
    return Inside(
        predictions=predictions,
        attention=_rounded(readings.attention),
        neighbour=None if readings.neighbour is None else _rounded(readings.neighbour),
        logit_gap=_logit_gap(readings, step),
    )


def _logit_gap(readings: "Insides", step: Step) -> float | None:
    """The largest difference between the last layer's logits and those that the step recorded.

    They are compared by rank, since two close candidates may change places.
    """
    if not step.unary:
        return None
    logits = readings.logits[-1].float().topk(len(step.unary[0])).values
    return round(float((logits - logits.new_tensor(step.unary)).abs().max()), 4)


def _rounded(values: "Tensor") -> Any:
    return values.cpu().double().round(decimals=3).tolist()
