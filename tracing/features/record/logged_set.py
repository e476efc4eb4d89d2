"""Lattices for logged answers. Nothing is generated: the target reads each text once."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from dflash2.advice import Advice, Use
from dflash2.errors import UserError
from tracing.engines.asking import notices_of
from tracing.engines.listener import NOBODY, Listener, Watch
from tracing.engines.logged_answers import LoggedText, fits_context, logged_text, replayable
from tracing.engines.model_cache import MODELS
from tracing.engines.preflight import too_long_warning
from tracing.engines.provenance import sampling_of
from tracing.engines.replaying import replayed
from tracing.features.record.folder_job import (
    Destination,
    SavedSet,
    SavedTraces,
    claim_destination,
    fill_folder,
    finished_trace,
    keep_tags_current,
    trace_names,
)
from tracing.format.trace import Message, Trace
from tracing.request.options import Options
from tracing.request.request import LoggedAnswer, Request
from tracing.runs.folder import OtherSettings
from tracing.runs.sameness import prompt_set_settings

if TYPE_CHECKING:
    from tracing.engines.pytorch import TransformersEngine


def replay_text(
    request: Request, completion: str, options: Options, listener: Listener = NOBODY
) -> Trace:
    """Draft along one completion."""
    request.check_not_empty()
    answer = LoggedAnswer(Message(role="assistant", content=completion), finish_reason="length")
    with MODELS.pytorch(options, listener.progress) as engine:
        if len(engine.chat.encode(completion)) < 2:
            raise UserError("The completion needs two or more tokens. Give a longer one.")
        text = logged_text(engine, replace(request, logged=answer), options, 0)
        if not fits_context(engine, text):
            raise UserError(too_long_warning({0: text.tokens}, [request], engine.context))
        for notice in notices_of(text.prompt):
            listener.tell(notice)
        return _replay(engine, text, None)


def replay_log(
    requests: Sequence[Request],
    options: Options,
    destination: Destination,
    listener: Listener = NOBODY,
) -> SavedSet:
    """Draft along every logged answer that the folder does not hold yet."""
    if options.models.drafter.lower() == "none":
        raise UserError(Advice("A replay needs a drafter. Name one with ", Use("drafter"), "."))
    options = replace(options, settings=replace(options.settings, draft_sampling="greedy"))
    return fill_folder(destination, listener, partial(_replay_all, requests, options, destination))


def _replay_all(
    requests: Sequence[Request], options: Options, destination: Destination, listener: Listener
) -> SavedTraces:
    folder = destination.folder
    names = trace_names(requests)
    with MODELS.pytorch(options, listener.progress) as engine:
        usable = replayable(
            engine, requests, options, listener.progress, listener.warn, listener.tell
        )
        job_settings = prompt_set_settings(engine.describe(options.settings), options)
        usable_names = [names[index] for index in usable]
        claim_destination(destination, job_settings | {"kind": "replay"}, usable_names, listener)
        for index in usable:
            listener.progress(f"Answer {index + 1} of {len(requests)}", index / len(requests))
            path = folder / names[index][0]
            text = logged_text(engine, requests[index], options, index)
            trace = finished_trace(path)
            if trace is None:
                trace = _replay(engine, text, listener.watch)
                if trace.status == "cancelled":
                    raise KeyboardInterrupt
                trace.save(path)
            elif (trace.source, trace.logged) != (text.source, text.logged):
                raise OtherSettings(
                    f"{path} holds the replay of another answer. Choose a new folder."
                )
            elif trace.run.sampling != sampling_of(text.settings):
                raise OtherSettings(f"{path} was replayed with other options. Choose a new folder.")
            keep_tags_current(trace, path, requests[index], destination, listener)
            yield path, trace


def _replay(engine: "TransformersEngine", text: LoggedText, watch: Watch | None) -> Trace:
    trace = replayed(engine, text.prompt, text.output, None, text.settings, watch, with_target=True)
    trace.source = text.source
    trace.logged = text.logged
    return trace
