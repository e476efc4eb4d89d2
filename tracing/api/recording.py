"""Running the models, to make traces."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tracing.features.record
import tracing.features.whatif
from dflash2.errors import UserError
from tracing.api.arguments import Conversation, Traces, open_traces, request_of
from tracing.api.notices import listener_with, warn_of_request, warn_of_set
from tracing.api.signatures import takes
from tracing.engines.interface import Progress, silent
from tracing.engines.model_cache import MODELS
from tracing.features.inside import with_insides
from tracing.features.record import (
    Destination,
    SavedSet,
    record_set,
    replay_log,
    replay_text,
    replay_trace,
)
from tracing.format.failure import raise_if_failed
from tracing.format.trace import Trace
from tracing.kinds.reading import read_answers, read_prompts
from tracing.request.options import Options, resolve
from tracing.request.own_method import with_own_method
from tracing.runs import library
from tracing.stats.pooling import file_notes

if TYPE_CHECKING:  # it needs torch
    from dflash2.hooks import Hooks

_OF_A_RUN = ("Models", "Drafting", "Sampling", "Prompt", "Engine")
_NOT_OF_A_REPLAY = ("draft_sampling", "engine", "server", "timeout")  # it is greedy, and local


@takes(*_OF_A_RUN)
def record(
    prompt: Conversation, *, hooks: Hooks | None = None, progress: Progress = silent, **options: Any
) -> Trace:
    """Answer a prompt, and return the `Trace` of every step.

    The prompt is a text, a list of chat messages, or the body of an OpenAI request. The observers
    that are attached to `hooks` are called at each step. `progress` is called with what is going
    on, and with the share of it that is done, or None.

    Models stay loaded until `free_models`. After Ctrl-C it warns, and returns the steps so far with
    the status "cancelled".
    """
    failures: list[Exception] = []
    listener = replace(listener_with(progress), on_failure=failures.append)
    trace = tracing.features.record.record(request_of(prompt), _resolved(options), listener, hooks)
    raise_if_failed(trace, *failures)  # so that the traceback shows the user's own error
    if trace.status == "cancelled":
        warn_of_request("The run was interrupted, so the trace holds only its steps so far.")
    return trace


@takes(*_OF_A_RUN)
def record_many(
    prompts: str | Path | Iterable[Conversation],
    out: str | Path,
    *,
    progress: Progress = silent,
    skip_long: bool = False,
    **options: Any,
) -> list[Path]:
    """Answer a file or a list of prompts into the folder `out`, and return the traces' paths.

    Prompt i has seed + i. Called again, it answers only the prompts that are still missing.
    Prompts that are too long are named first, and the rest run. That ends in a `UserError`, unless
    `skip_long` accepts it. Ctrl-C saves the answer so far, and raises `KeyboardInterrupt`.
    """
    if isinstance(prompts, str | Path):
        requests = read_prompts(prompts, warn_of_request)
    else:
        requests = list(map(request_of, prompts))
    saved = record_set(
        requests, _resolved(options), Destination(Path(out)), listener_with(progress)
    )
    return _paths_of(saved, skip_long)


@takes(*_OF_A_RUN, without=_NOT_OF_A_REPLAY)
def replay_many(
    log: str | Path,
    out: str | Path,
    *,
    progress: Progress = silent,
    skip_long: bool = False,
    **options: Any,
) -> list[Path]:
    """Draft along every answer in a log or a file of chats, and return the traces' paths.

    They are saved in the folder `out`. It resumes, and treats long prompts, as `record_many` does.
    """
    requests = read_answers(log, warn_of_request)
    saved = replay_log(
        requests, _resolved(options), Destination(Path(out)), listener_with(progress)
    )
    return _paths_of(saved, skip_long)


def _resolved(options: Mapping[str, Any]) -> Options:
    return resolve(with_own_method(options))


def _paths_of(saved: SavedSet, skip_long: bool) -> list[Path]:
    if saved.summary:
        warn_of_set(saved.summary.warnings)
    saved.raise_unless_whole(skip_long)
    return saved.paths


@takes(*_OF_A_RUN, without=_NOT_OF_A_REPLAY, defaults=False)
def replay(
    trace: Trace | str | Path | None = None,
    *,
    prompt: Conversation | None = None,
    completion: str | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Trace:
    """Draft along an answer that is already written, and return the new `Trace`.

    Give a `trace`, with the options of models or of drafting that are to change. The others stay
    the trace's own. Or give a `prompt` and its `completion`, with options as for `record`.
    """
    listener = listener_with(progress)
    if trace is not None and prompt is None and completion is None:
        return replay_trace(library.one_trace(trace), with_own_method(options), listener)
    if trace is not None or prompt is None or completion is None:
        raise UserError("Give either a trace, or a prompt and a completion.")
    return replay_text(request_of(prompt), completion, _resolved(options), listener)


@takes("Models", "overrides", "ablate", "engine_args", defaults=False)
def inside(
    trace: Trace | str | Path,
    steps: Iterable[int] | None = None,
    *,
    progress: Progress = silent,
    **options: Any,
) -> Trace:
    """Return a copy of a `Trace` in which these steps, or all, have the drafter's workings.

    Each such step's `inside` holds its layers' predictions, attention and convolution. The models
    are the trace's own, unless the options say otherwise.
    """
    changes = with_own_method(options)
    return with_insides(library.one_trace(trace), steps, changes, listener_with(progress))


@takes("Models", "engine_args", defaults=False)
def calibrate(traces: Traces, *, progress: Progress = silent, **options: Any) -> list[Trace]:
    """Return a list of copies of the traces, with the target timed at each verify width.

    `whatif` estimates speeds from those timings. The models are the traces' own, unless the options
    say otherwise.
    """
    opened = open_traces(traces, file_notes)
    seconds = tracing.features.whatif.calibrate(opened, with_own_method(options), progress)
    timed = opened.calibrated(seconds)
    return [timed.load(number) for number in range(len(timed))]


def free_models() -> None:
    """Unload the models that earlier calls left in memory. It returns nothing."""
    MODELS.free()
