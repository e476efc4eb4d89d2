"""What was read from a prompt file, for a look before anything runs."""

import json
from collections.abc import Sequence

from tracing.report.blocks import Block, table
from tracing.request.request import Request

_ROWS, _CHARACTERS, _NOTICES = 8, 90, 12


def preview(requests: Sequence[Request], notices: Sequence[str]) -> list[Block]:
    rows = [_row(number, request) for number, request in enumerate(requests[:_ROWS], 1)]
    columns = [name for name in rows[0] if any(row[name] for row in rows)]
    note = f"The first {len(rows)} of {len(requests):,}." if len(requests) > len(rows) else ""
    lines = [
        *notices[:_NOTICES],
        *[f"And {len(notices) - _NOTICES} more."] * (len(notices) > _NOTICES),
    ]
    return [
        *[{"type": "cautions", "lines": lines, "wide": True}] * bool(lines),
        table("", note, columns, ([row[name] for name in columns] for row in rows), wide=True),
    ]


def _row(number: int, request: Request) -> dict[str, object]:
    system = [one.content for one in request.messages if one.role in ("system", "developer")]
    turns, said = len(request.messages) - len(system), request.logged and request.logged.message
    holds = [f"{turns} messages"] * (turns > 1) + ["raw text"] * request.raw
    holds += [f"{len(request.follow_ups)} more to ask"] * bool(request.follow_ups)
    holds += [f"tool {tool['function']['name']}" for tool in request.tools]
    calls = [f"calls {call['function']['name']}" for call in (said and said.tool_calls) or ()]
    own = request.options | request.template_args
    return {
        "#": number,
        "System prompt": _short(" ".join(system)),
        "Prompt": _short(request.text),
        "With": _short(", ".join(holds)),
        "Its own options": _short(", ".join(f"{k} {json.dumps(x)}" for k, x in own.items()), 160),
        "Tags": _short(", ".join(f"{key} {value}" for key, value in request.tags.items())),
        "Logged answer": _short(" ".join([said.content, *calls])) if said else "",
    }


def _short(text: str, most: int = _CHARACTERS) -> str:
    line = " ".join(text[: 4 * most].split())
    return line if len(line) <= most else line[: most - 1] + "…"
