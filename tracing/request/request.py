"""A request: what a server would get, and from a log also what it answered."""

from dataclasses import dataclass, field, replace
from typing import Any

from dflash2.errors import UserError
from tracing.format.trace import Logged, Message

EMPTY_PROMPT = "The prompt is empty. Give the model some text to answer."


class NoRequest(Exception):
    """An entry of a file holds none. The message goes on from the entry's name: "has no ..."."""


@dataclass(frozen=True)
class LoggedAnswer:
    message: Message
    from_response: bool = False  # and not a turn of a saved chat
    finish_reason: str | None = None  # "stop" or "length"
    stop_string: str | None = None
    token_ids: list[int] | None = None
    prompt_ids: list[int] | None = None
    record: Logged = field(default_factory=Logged)


@dataclass(frozen=True)
class Request:
    messages: tuple[Message, ...]
    follow_ups: tuple[str, ...] = ()  # later user turns, each asked after the answer before it
    answer: str | None = None  # a reference answer, for accuracy
    tools: list[dict[str, Any]] = field(default_factory=list)
    template_args: dict[str, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)  # its own, by their names in `Settings`
    raw: bool = False  # a completion, which skips the chat template
    tags: dict[str, str] = field(default_factory=dict)
    not_honoured: tuple[str, ...] = ()
    for_servers: dict[str, Any] = field(default_factory=dict)  # those fields, as they came
    notices: tuple[str, ...] = ()
    logged: LoggedAnswer | None = None

    @classmethod
    def of(cls, text: str) -> "Request":
        return cls((Message(role="user", content=text),))

    @property
    def text(self) -> str:
        """The last user message."""
        return next((m.content for m in reversed(self.messages) if m.role == "user"), "")

    def check_not_empty(self) -> None:
        """Refuse a request with no text, before any model is loaded for it."""
        if not self.text.strip():
            raise UserError(EMPTY_PROMPT)

    def next_turn(self, answer: str) -> "Request | None":
        """Its first follow-up, after this answer."""
        if not self.follow_ups:
            return None
        said = Message(role="assistant", content=answer), *Request.of(self.follow_ups[0]).messages
        return replace(self, messages=self.messages + said, follow_ups=self.follow_ups[1:])

    def answered_turns(self) -> list["Request"]:
        """One for each answer to replay. A server's log has the earlier turns in earlier rows."""
        last = [replace(self, follow_ups=())] if self.logged else []
        if self.logged and self.logged.from_response:
            return last
        earlier = (
            replace(self, messages=self.messages[:at], follow_ups=(), logged=LoggedAnswer(message))
            for at, message in enumerate(self.messages)
            if message.role == "assistant"
        )
        return [turn for turn in earlier if turn.text.strip()] + last


def key_of(name: object) -> str:
    return str(name).strip().lstrip("\ufeff").lower()


def by_key(value: dict[Any, Any]) -> dict[str, Any]:
    """Without the nulls, which is how a table writes a field that a row lacks."""
    return {key_of(key): item for key, item in value.items() if item is not None}
