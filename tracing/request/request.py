"""One entry of a prompt file, from whichever JSON shape it came in."""

from dataclasses import dataclass
from typing import Any

from dflash2.errors import UserError
from tracing.format.trace import Message

PROMPT_KEYS = ("messages", "conversations", "turns", "prompt", "prompts", "question", "questions")
OTHER_PROMPT_KEYS = ("problem", "instruction", "text", "input")
_ROLES = {"human": "user", "gpt": "assistant"}


@dataclass(frozen=True)
class Request:
    messages: tuple[Message, ...]
    follow_ups: tuple[str, ...] = ()  # later user turns, each asked after the answer before it
    answer: str | None = None  # a reference answer, for accuracy

    @classmethod
    def of(cls, text: str) -> "Request":
        return cls((Message(role="user", content=text),))

    @property
    def text(self) -> str:
        """The last user message."""
        return next((m.content for m in reversed(self.messages) if m.role == "user"), "")


def key_of(name: str) -> str:
    return name.strip().lstrip("\ufeff").lower()


def is_message(value: Any) -> bool:
    return isinstance(value, dict) and bool({"role", "from"} & set(map(key_of, value)))


def request_from(value: Any, where: str) -> Request | None:
    """None for an empty entry. `where` names the entry in an error."""
    if isinstance(value, dict):
        return _from_object(value, where)
    if value is None or value == []:
        return None
    if isinstance(value, str):
        return Request.of(value) if value.strip() else None
    if isinstance(value, list) and all(map(is_message, value)):
        request = Request(tuple(_message(item, where) for item in value))
        if not request.text.strip():
            raise UserError(f"{where} has no user message.")
        return request
    if isinstance(value, list) and all(isinstance(x, str) and x.strip() for x in value):
        return Request(Request.of(value[0]).messages, tuple(value[1:]))
    raise UserError(f"{where} is not a text, a list of turns or a list of chat messages.")


def _from_object(value: dict[str, Any], where: str) -> Request | None:
    fields = {key_of(key): item for key, item in value.items()}
    if not fields:
        return None
    key = next((key for key in (*PROMPT_KEYS, *OTHER_PROMPT_KEYS) if key in fields), None)
    if key is None:
        raise UserError(f"{where} has no prompt, question, turns or messages.")
    if sum(key_of(name) == key for name in value) > 1:
        raise UserError(f"{where} has {key} twice. Keep one.")
    content = fields[key]
    if key == "instruction" and isinstance(content, str) and fields.get("input"):
        content = f"{content}\n\n{fields['input']}"
    if isinstance(content, dict):
        raise UserError(f"In {where}, {key} is an object, not a text or a list.")
    if (request := request_from(content, where)) is None:
        return None
    system, answer = fields.get("system"), fields.get("answer")
    first = (Message(role="system", content=system),) if isinstance(system, str) and system else ()
    reference = None if answer in (None, "") else str(answer)
    return Request(first + request.messages, request.follow_ups, reference)


def _message(value: dict[str, Any], where: str) -> Message:
    fields = {key_of(key): item for key, item in value.items()}
    role, content = (
        fields.get("role", fields.get("from")),
        fields.get("content", fields.get("value")),
    )
    if isinstance(content, list) and all(
        isinstance(part, dict) and isinstance(part.get("text"), str) for part in content
    ):
        content = "".join(part["text"] for part in content)
    if not isinstance(role, str) or not isinstance(content, str):
        raise UserError(f"{where} has a message without a role and a text content.")
    return Message(role=_ROLES.get(key_of(role), key_of(role)), content=content)
