"""Lattices for logged answers. Nothing is generated: the target reads each text once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from dflash2.advice import Advice, Use
from dflash2.errors import UserError
from dflash2.settings import MAX_BLOCK_SIZE, MAX_NEW_TOKENS, Settings
from tracing.engines.interface import Progress, silent
from tracing.engines.provenance import sampling_of
from tracing.format.trace import Logged, Message, Output, Prompt, Trace, content_hash
from tracing.request.options import Options
from tracing.request.prompt_files import Tell
from tracing.request.request import LoggedAnswer, Request
from tracing.runner.asking import ask, notices_of
from tracing.runner.batch import check_holds_only, finished, identity, trace_names
from tracing.runner.logged_text import OWN_MODEL, NotRebuilt, as_served, logged_output
from tracing.runner.models import MODELS
from tracing.runner.preflight import Warn, described, gathered
from tracing.runner.recording import Watch
from tracing.runner.replay import replayed
from tracing.store.folder import claim, locked

if TYPE_CHECKING:
    from tracing.engines.pytorch import TransformersEngine

NO_TEMPERATURE = "The log has no temperature, so the answer is taken as greedy."


@dataclass(frozen=True)
class _Text:
    prompt: Prompt
    output: Output
    settings: Settings
    logged: Logged

    @property
    def tokens(self) -> int:
        return len(self.prompt.token_ids) + len(self.output.token_ids)

    @property
    def source(self) -> str:
        return content_hash(self.prompt.token_ids, self.output.token_ids)


def replay_text(
    request: Request, completion: str, options: Options, tell: Tell, progress: Progress = silent
) -> Trace:
    """Draft along one completion."""
    answer = LoggedAnswer(Message(role="assistant", content=completion), finish_reason="length")
    with MODELS.pytorch(options, progress) as engine:
        if len(engine.chat.encode(completion)) < 2:
            raise UserError("The completion needs two or more tokens. Give a longer one.")
        text = _text(engine, replace(request, logged=answer), options, 0)
        if not _fits(engine, text):
            raise UserError(described({0: text.tokens}, [request], engine.context))
        for notice in notices_of(text.prompt):
            tell(notice)
        return _replay(engine, text, None)


def replay_log(
    requests: Sequence[Request],
    options: Options,
    folder: Path,
    warn: Warn,
    tell: Tell,
    progress: Progress = silent,
    watch: Watch | None = None,
    name: str | None = None,
) -> Iterator[tuple[Path, Trace]]:
    """As `run_batch`, for requests that have logged answers."""
    options = replace(options, settings=replace(options.settings, draft_sampling="greedy"))
    if options.models.drafter.lower() == "none":
        raise UserError(Advice("A replay needs a drafter. Name one with ", Use("drafter"), "."))
    files = trace_names(requests)
    with locked(folder), MODELS.pytorch(options, progress) as engine:
        usable = _preflight(engine, requests, options, progress, warn, tell)
        claim(folder, identity(engine, options) | {"kind": "replay"}, name)
        check_holds_only(folder, (files[index] for index in usable))
        for index in usable:
            progress(f"Answer {index + 1} of {len(requests)}", index / len(requests))
            path, text = folder / files[index][0], _text(engine, requests[index], options, index)
            if (trace := finished(path)) is None:
                trace = _replay(engine, text, watch)
                if trace.status != "complete":
                    return
                trace.save(path)
            elif (trace.source, trace.logged) != (text.source, text.logged):
                raise UserError(f"{path} replays another answer. Choose a new folder.")
            elif trace.run.sampling != sampling_of(text.settings):
                raise UserError(f"{path} was replayed with other options. Choose a new folder.")
            yield path, trace


def logged_ids(
    engine: "TransformersEngine",
    requests: Sequence[Request],
    options: Options,
    progress: Progress,
    tell: Tell,
) -> list[tuple[list[int], list[int]]]:
    """The prompt and the answer of each that can be replayed. `tell` is told of the others."""
    usable = _preflight(engine, requests, options, progress, tell, tell)
    texts = (_text(engine, requests[index], options, index) for index in usable)
    return [(text.prompt.token_ids, text.output.token_ids) for text in texts]


def _preflight(
    engine: "TransformersEngine",
    requests: Sequence[Request],
    options: Options,
    progress: Progress,
    warn: Warn,
    tell: Tell,
) -> list[int]:
    """The indices of those that can be replayed."""
    usable, too_long, problems = [], {}, {}
    notices: list[list[str]] = []
    for index, request in enumerate(requests):
        progress("Checking the answers", index / len(requests))
        try:
            text = _text(engine, request, options, index)
        except NotRebuilt as problem:
            notices.append([])
            problems[index] = f"Left out. {problem} A log that has its token ids would do."
            continue
        except UserError as error:
            raise UserError(f"Prompt {index + 1}: " + error.message) from None
        notices.append(notices_of(text.prompt))
        if _fits(engine, text):
            usable.append(index)
        else:
            too_long[index] = text.tokens
    for notice in gathered(notices):
        tell(notice)
    left_out = gathered([problems[i]] if i in problems else [] for i in range(len(requests)))
    left_out += [described(too_long, requests, engine.context)] if too_long else []
    if not usable:
        raise UserError(f"No logged answer can be replayed. {' '.join(left_out)}")
    for message in left_out:
        warn(message)
    return usable


def _text(engine: "TransformersEngine", request: Request, options: Options, index: int) -> _Text:
    logged = request.logged
    assert logged is not None
    prompt, settings = ask(engine, request, options, index)
    if logged.from_response and "temperature" not in {*request.options, *options.chosen}:
        prompt.notices.append(NO_TEMPERATURE)
    as_served(engine.chat, prompt, logged)
    output = logged_output(engine.chat, prompt, logged, settings, engine.target.stop_ids)
    if max(*prompt.token_ids, *output.token_ids) >= engine.target.config.vocab_size:
        raise UserError("The log has token ids past the target's vocabulary. " + OWN_MODEL)
    # Blocks are shortened before a length limit, so the limit must be where the answer had it.
    count = len(output.token_ids)
    limit = request.options.get("max_new_tokens", count + MAX_BLOCK_SIZE)
    limit = count if output.finish_reason == "length" else limit
    room = (engine.context or MAX_NEW_TOKENS) - len(prompt.token_ids)
    settings = replace(settings, max_new_tokens=min(max(count, min(limit, room)), MAX_NEW_TOKENS))
    return _Text(prompt, output, settings, logged.record)


def _fits(engine: "TransformersEngine", text: _Text) -> bool:
    return engine.context is None or text.tokens <= engine.context


def _replay(engine: "TransformersEngine", text: _Text, watch: Watch | None) -> Trace:
    trace = replayed(engine, text.prompt, text.output, None, text.settings, watch, with_target=True)
    trace.source, trace.logged = text.source, text.logged
    return trace
