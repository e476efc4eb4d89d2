"""What a data set keeps beside a question: a system prompt, a context, choices and an answer."""

import re
import sys
from dataclasses import replace
from string import ascii_uppercase
from typing import Any

from tracing.format.trace import Message
from tracing.request.budget import Budget
from tracing.request.names import CONVERSATION_KEYS
from tracing.request.request import Request
from tracing.request.values import unpacked

_SYSTEM_COLUMN = re.compile(r"sys(tem)?[\s_-]*(prompt|message|instructions?)|system")
_CONTEXT_KEYS = ("context", "passage")


def with_other_columns(
    request: Request, prompt_key: str, fields: dict[str, Any], budget: Budget
) -> Request:
    """The request with those columns, which are removed from `fields`."""
    messages = list(request.messages)
    notices = []
    answer = fields.pop("answer", None)
    if prompt_key not in CONVERSATION_KEYS and len(messages) == 1:
        paragraphs = [messages[0].content]
        context_keys = ("input", *_CONTEXT_KEYS) if prompt_key == "instruction" else _CONTEXT_KEYS
        for name in context_keys:
            if isinstance(fields.get(name), str):
                paragraphs.append(fields.pop(name))
                notices.append(f"The field {name} is put after the prompt.")
        if choices := _lettered(fields.get("choices"), budget):
            del fields["choices"]
            paragraphs.append(choices)
            answer = None  # it is a place in the list, which cannot be scored
            notices.append("The choices are put after the prompt, lettered from A.")
        if len(paragraphs) > 1:
            joined = "\n\n".join(paragraphs)
            budget.spend(sys.getsizeof(joined), "the context that is put after each prompt")
            messages[0] = Message(role="user", content=joined)
    for name in sorted(filter(_SYSTEM_COLUMN.fullmatch, fields), key=len):
        if isinstance(fields.get(name), str):
            messages.insert(0, Message(role="system", content=fields.pop(name)))
            break
    reference = None if answer is None else _with_decimal_point(str(answer))
    return replace(request, messages=tuple(messages), answer=reference, notices=tuple(notices))


def _lettered(value: Any, budget: Budget) -> str:
    """A question's choices as lines "A. ...", "B. ..."; empty if the value is no such list."""
    choices = unpacked(value, budget)
    if isinstance(choices, dict):
        choices = choices.get("text")
    if not isinstance(choices, list) or len(choices) > len(ascii_uppercase):
        return ""
    if any(isinstance(choice, dict | list) for choice in choices):
        return ""
    lettered = zip(ascii_uppercase, choices, strict=False)
    return "\n".join(f"{letter}. {choice}" for letter, choice in lettered)


def _with_decimal_point(text: str) -> str:
    """A reference answer such as "1.234,5" as "1234.5". Any other text stays as it is.

    A comma is taken for a decimal comma only where it cannot part thousands, as it can in "1,234".
    """
    match = re.fullmatch(r"\s*(-?\d+|-?\d{1,3}(?:[. \xa0]\d{3})+),(\d+)\s*", text)
    may_part_thousands = re.fullmatch(r"\s*-?[1-9]\d{0,2},\d{3}\s*", text)
    if match is None or may_part_thousands:
        return text
    whole, fraction = match.groups()
    return re.sub(r"[. \xa0]", "", whole) + "." + fraction
