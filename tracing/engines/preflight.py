"""Looking over a set's requests before any is answered: what is too long, and what is changed."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from dflash2.advice import Advice, Use
from dflash2.errors import UserError
from tracing.engines.asking import ask, notices_of
from tracing.engines.interface import Engine, Progress
from tracing.format.trace import Prompt
from tracing.request.options import Options
from tracing.request.prompt_files import Tell
from tracing.request.request import Request

Warn = Callable[[str], object]  # is told of what is left out
_QUOTED = 5


def fits(engine: Engine, prompt: Prompt) -> bool:
    return engine.context is None or len(prompt.token_ids) < engine.context


def preflight(
    engine: Engine, requests: Sequence[Request], options: Options, progress: Progress, tell: Tell
) -> dict[int, int]:
    """The tokens of those that are too long, by index. A first turn's other faults are raised."""
    found, notices = {}, []
    for index, request in enumerate(requests):
        progress("Checking the prompts", index / len(requests))
        try:
            prompt, _ = ask(engine, request, options)
        except UserError as error:
            raise UserError(f"Prompt {index + 1}: " + error.message) from None
        notices.append(notices_of(prompt))
        if not fits(engine, prompt):
            found[index] = len(prompt.token_ids)
    if len(found) == len(requests):
        raise UserError(f"No prompt can run. {described(found, requests, engine.context)}")
    for notice in gathered(notices):
        tell(notice)
    return found


def gathered(notices: Iterable[Iterable[str]]) -> list[str]:
    """Each prompt's notices, as one line for each that occurs."""
    numbers: dict[str, list[int]] = defaultdict(list)
    for number, own in enumerate(notices, 1):
        for notice in own:
            numbers[notice].append(number)
    return [
        f"Prompt {first}{f' and {len(rest):,} more' * bool(rest)}: {notice}"
        for notice, (first, *rest) in numbers.items()
    ]


def described(found: dict[int, int], requests: Sequence[Request], context: int | None) -> str:
    names = [
        f"prompt {index + 1} ({tokens:,} tokens, “{' '.join(requests[index].text[:30].split())}…”)"
        if place < _QUOTED
        else f"prompt {index + 1}"
        for place, (index, tokens) in enumerate(found.items())
    ]
    return (
        f"Too long for the context limit of {context:,} tokens, and left out: {len(found)} of "
        f"{len(requests)} prompts: {', '.join(names)}."
    )


def outgrown(index: int, turn: int, context: int | None) -> str:
    """A later turn holds the earlier answers, so its length is known only when it is due."""
    return (
        f"Prompt {index + 1} outgrew the context limit of {context:,} tokens, so its turns from "
        f"number {turn + 1} on are left out."
    )


def refuse_if_any(left_out: Sequence[str], skip_long: bool) -> None:
    """Raise if prompts were left out, unless the caller accepts that."""
    if left_out and not skip_long:
        raise UserError(
            Advice(
                f"{' '.join(left_out)} The rest are saved; ",
                Use("skip_long", True),
                " accepts that.",
            )
        )
