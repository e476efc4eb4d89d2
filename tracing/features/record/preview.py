"""What was read from a prompt file, for a look before anything runs."""

from collections.abc import Sequence

from dflash2.english import counted, value_in_words
from tracing.format.trace import Logged
from tracing.report.blocks import Block, table
from tracing.request.prompt_files import PromptFile
from tracing.request.request import LoggedAnswer, Request

_MOST_ROWS = 8
_MOST_NOTICES = 12
_CELL_CHARACTERS = 90
_OPTIONS_CHARACTERS = 160
_SHORT_ANSWER = 30  # characters: a number, a letter or a few words, which is about one step


def suits_replay(file: PromptFile) -> bool:
    """Whether a file is likelier meant to be replayed than to be run.

    Reference answers are not a model's. Nor are those of a table that has mostly short ones.
    """
    answers = [
        answer
        for request in file.requests
        for place in request.answer_places()
        if (answer := request.answer_at(place))
    ]
    short_count = sum(map(_is_short_and_bare, answers))
    return file.count_answers() > 0 and 2 * short_count < len(answers)


def _is_short_and_bare(answer: LoggedAnswer) -> bool:
    """Whether an answer is a few words, with nothing else that a server would have logged."""
    message = answer.message
    if answer.finish_reason or answer.token_ids or answer.record != Logged():
        return False
    if message.tool_calls or message.reasoning_content:
        return False
    return answer.from_response and len(message.content) <= _SHORT_ANSWER


def preview_blocks(requests: Sequence[Request], notices: Sequence[str]) -> list[Block]:
    """The reader's notices, and a table of the first requests without its empty columns."""
    rows = [_row(number, request) for number, request in enumerate(requests[:_MOST_ROWS], 1)]
    columns = [name for name in rows[0] if any(row[name] for row in rows)]
    cells = [[row[name] for name in columns] for row in rows]
    note = f"The first {len(rows)} of {len(requests):,}." if len(requests) > len(rows) else ""
    blocks: list[Block] = []
    if notices:
        lines = list(notices[:_MOST_NOTICES])
        if len(notices) > _MOST_NOTICES:
            lines.append(f"And {len(notices) - _MOST_NOTICES} more.")
        blocks.append({"type": "cautions", "lines": lines, "wide": True})
    blocks.append(table("", note, columns, cells, wide=True))
    return blocks


def _row(number: int, request: Request) -> dict[str, object]:
    system_prompts = [
        message.content for message in request.messages if message.role in ("system", "developer")
    ]
    turns = len(request.messages) - len(system_prompts)
    options = request.options | request.template_args
    options_text = ", ".join(f"{name} {value_in_words(value)}" for name, value in options.items())
    return {
        "#": number,
        "System prompt": _short(" ".join(system_prompts)),
        "Prompt": _short(request.text),
        "With": _short(", ".join(_extras(request, turns))),
        "Its own options": _short(options_text, _OPTIONS_CHARACTERS),
        "Tags": _short(", ".join(f"{key} {value}" for key, value in request.tags.items())),
        "Logged answer": _short(_logged_answer(request)),
        "Reference answer": _short(request.answer or ""),
    }


def _extras(request: Request, turns: int) -> list[str]:
    """What a request holds beyond a single message."""
    extras = []
    if turns > 1:
        extras.append(f"{turns} messages")
    if request.raw:
        extras.append("raw text")
    if request.follow_ups:
        extras.append(counted(len(request.follow_ups), "follow-up"))
    return extras + [f"tool {tool['function']['name']}" for tool in request.tools]


def _logged_answer(request: Request) -> str:
    """The logged answer's text and the tools that it calls. Empty if none is logged."""
    if request.logged is None:
        return ""
    message = request.logged.message
    calls = [f"calls {call['function']['name']}" for call in message.tool_calls or ()]
    return " ".join([message.content, *calls])


def _short(text: str, most: int = _CELL_CHARACTERS) -> str:
    """The text on one line of at most so many characters."""
    start = text[: 4 * most]  # a long text is not split whole
    line = " ".join(start.split())
    return line if len(line) <= most else line[: most - 1] + "…"
