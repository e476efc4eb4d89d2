"""Logged answers as the target will read them: their tokens, and which of them it can read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from dflash2.errors import UserError
from dflash2.settings import MAX_BLOCK_SIZE, MAX_NEW_TOKENS, Settings
from tracing.engines.asking import ask, notices_of
from tracing.engines.interface import Progress
from tracing.engines.logged_text import OWN_MODEL, NotRebuilt, as_served, logged_output
from tracing.engines.preflight import Warn, notice_lines, too_long_warning
from tracing.format.trace import Logged, Output, Prompt, content_hash
from tracing.request.options import Options
from tracing.request.prompt_files import Tell
from tracing.request.request import Request

if TYPE_CHECKING:
    from tracing.engines.pytorch import TransformersEngine

NO_TEMPERATURE = "The log has no temperature, so the answer is taken as greedy."


@dataclass(frozen=True)
class LoggedText:
    """A logged request and its answer as tokens, with the settings to replay them with."""

    prompt: Prompt
    output: Output
    settings: Settings
    logged: Logged

    @property
    def tokens(self) -> int:
        """The number of tokens in the prompt and the answer together."""
        return len(self.prompt.token_ids) + len(self.output.token_ids)

    @property
    def source(self) -> str:
        """The hash by which a replay's trace names this text."""
        return content_hash(self.prompt.token_ids, self.output.token_ids)


def logged_ids(
    engine: "TransformersEngine",
    requests: Sequence[Request],
    options: Options,
    progress: Progress,
    tell: Tell,
) -> list[tuple[list[int], list[int]]]:
    """The prompt's and the answer's ids, for each request that can be replayed.

    `tell` is told of those that cannot.
    """
    usable = replayable(engine, requests, options, progress, tell, tell)
    texts = (logged_text(engine, requests[index], options, index) for index in usable)
    return [(text.prompt.token_ids, text.output.token_ids) for text in texts]


def replayable(
    engine: "TransformersEngine",
    requests: Sequence[Request],
    options: Options,
    progress: Progress,
    warn: Warn,
    tell: Tell,
) -> list[int]:
    """The indices of the requests whose answers can be replayed. `warn` is told of the rest."""
    usable = []
    too_long: dict[int, int] = {}  # the number of tokens, by index
    notices: list[list[str]] = [[] for _ in requests]
    problems: list[list[str]] = [[] for _ in requests]
    for index, request in enumerate(requests):
        progress("Checking the answers", index / len(requests))
        try:
            text = logged_text(engine, request, options, index)
        except NotRebuilt as problem:
            problems[index] = [
                f"Left out. {problem} It could be replayed from a log with its token ids."
            ]
            continue
        except UserError as error:
            raise UserError(f"Prompt {index + 1}: " + error.message) from None
        notices[index] = notices_of(text.prompt)
        if fits_context(engine, text):
            usable.append(index)
        else:
            too_long[index] = text.tokens
    for notice in notice_lines(notices):
        tell(notice)
    left_out = notice_lines(problems)
    if too_long:
        left_out.append(too_long_warning(too_long, requests, engine.context))
    if not usable:
        raise UserError(f"No logged answer can be replayed. {' '.join(left_out)}")
    for message in left_out:
        warn(message)
    return usable


def logged_text(
    engine: "TransformersEngine", request: Request, options: Options, index: int
) -> LoggedText:
    """Rebuild the tokens and the settings of request number `index` of a log."""
    logged = request.logged
    assert logged is not None
    if logged.tools is not None:
        request = replace(request, tools=logged.tools)
    prompt, settings = ask(engine, request, options, index)
    if logged.from_response and "temperature" not in {*request.options, *options.chosen}:
        prompt.notices.append(NO_TEMPERATURE)
    as_served(engine.chat, prompt, logged)
    limit = request.options.get("max_new_tokens")
    output = logged_output(engine.chat, prompt, logged, settings, engine.target.stop_ids, limit)
    if max(*prompt.token_ids, *output.token_ids) >= engine.target.config.vocab_size:
        raise UserError("The log has token ids past the target's vocabulary. " + OWN_MODEL)
    room = (engine.context or MAX_NEW_TOKENS) - len(prompt.token_ids)
    settings = replace(settings, max_new_tokens=_length_limit(request, output, room))
    return LoggedText(prompt, output, settings, logged.record)


def _length_limit(request: Request, output: Output, room: int) -> int:
    """The `max_new_tokens` for a replay. `room` is what the prompt leaves of the context.

    Blocks are shortened before a length limit, so the limit must be where the answer had it.
    """
    length = len(output.token_ids)
    if output.finish_reason == "length":
        limit = length
    else:
        limit = request.options.get("max_new_tokens", length + MAX_BLOCK_SIZE)
    limit = max(length, min(limit, room))
    return min(limit, MAX_NEW_TOKENS)


def fits_context(engine: "TransformersEngine", text: LoggedText) -> bool:
    return engine.context is None or text.tokens <= engine.context
