"""Looking over a set's requests before any is answered: what is too long, and what is changed."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from dflash2.advice import Advice, Use
from dflash2.english import counted
from dflash2.errors import UserError
from tracing.engines.asking import ask, notices_of
from tracing.engines.interface import Engine, Progress
from tracing.format.trace import Prompt
from tracing.request.options import Options
from tracing.request.prompt_files import Tell
from tracing.request.request import Request

Warn = Callable[[str], object]  # is told of what is left out
_QUOTED_PROMPTS = 5  # of those that are too long; the rest are only numbered
_QUOTED_CHARACTERS = 30


def leaves_room(engine: Engine, prompt: Prompt) -> bool:
    """Whether the prompt leaves room in the engine's context for an answer."""
    return engine.context is None or len(prompt.token_ids) < engine.context


def preflight(
    engine: Engine, requests: Sequence[Request], options: Options, progress: Progress, tell: Tell
) -> dict[int, int]:
    """Check each request's first turn, and return the lengths of those too long, by index.

    Any other fault is raised, and `tell` is told of the notices.
    """
    too_long = {}
    notices = []
    for index, request in enumerate(requests):
        progress("Checking the prompts", index / len(requests))
        try:
            prompt, _ = ask(engine, request, options)
        except UserError as error:
            raise UserError(f"Prompt {index + 1}: " + error.message) from None
        notices.append(notices_of(prompt))
        if not leaves_room(engine, prompt):
            too_long[index] = len(prompt.token_ids)
    if len(too_long) == len(requests):
        raise UserError(
            f"No prompt can run. {too_long_warning(too_long, requests, engine.context)}"
        )
    for notice in notice_lines(notices):
        tell(notice)
    return too_long


def notice_lines(notices: Iterable[Iterable[str]]) -> list[str]:
    """One line for each notice that occurs, from a list of notices for each prompt."""
    prompts_with: dict[str, list[int]] = defaultdict(list)
    for number, prompt_notices in enumerate(notices, 1):
        for notice in prompt_notices:
            prompts_with[notice].append(number)
    lines = []
    for notice, (first, *rest) in prompts_with.items():
        if rest:
            lines.append(f"Prompt {first} and {len(rest):,} more: {notice}")
        else:
            lines.append(f"Prompt {first}: {notice}")
    return lines


def too_long_warning(
    too_long: dict[int, int], requests: Sequence[Request], context: int | None
) -> str:
    """The warning about prompts that are too long. `too_long` has their lengths, by index."""
    names: list[str] = []
    for index, tokens in too_long.items():
        name = f"prompt {index + 1}"
        if len(names) < _QUOTED_PROMPTS:
            beginning = " ".join(requests[index].text[:_QUOTED_CHARACTERS].split())
            name += f" ({tokens:,} tokens, “{beginning}…”)"
        names.append(name)
    return (
        f"Too long for the context limit of {context:,} tokens, and left out: {len(too_long)} of "
        f"{counted(len(requests), 'prompt')}: {', '.join(names)}."
    )


def outgrown(index: int, turn: int, context: int | None) -> str:
    """The warning about a conversation that became too long at a later turn.

    A later turn holds the earlier answers, so its length is known only when it is due.
    """
    return (
        f"Prompt {index + 1} outgrew the context limit of {context:,} tokens, so its turns from "
        f"number {turn + 1} on are left out."
    )


def refuse_if_any(left_out: Sequence[str], skip_long: bool) -> None:
    """Raise if prompts were left out, unless the caller accepts that."""
    if left_out and not skip_long:
        raise UserError(
            Advice(
                f"{' '.join(left_out)} The rest are saved. To accept that, use ",
                Use("skip_long", True),
                ".",
            )
        )
