"""A request: what a server would get, and from a log also what it answered."""

from dataclasses import dataclass, field, replace
from typing import Any

from dflash2.errors import UserError
from tracing.format.trace import Logged, Message

EMPTY_PROMPT = "The prompt is empty. Give the model some text to answer."

# The routes of the APIs whose requests are read.
CHAT = "/v1/chat/completions"
COMPLETIONS = "/v1/completions"
MESSAGES = "/v1/messages"
RESPONSES = "/v1/responses"


class NoRequest(Exception):
    """An entry of a file holds no request.

    The message is worded to follow the entry's name, as in "Line 3 has no user message".
    """


@dataclass(frozen=True)
class LoggedAnswer:
    """The answer that a log or a saved chat holds for a request."""

    message: Message
    from_response: bool = False  # and not a turn of a saved chat
    finish_reason: str | None = None  # "stop" or "length"
    stop_string: str | None = None
    token_ids: list[int] | None = None
    prompt_ids: list[int] | None = None
    record: Logged = field(default_factory=Logged)
    broke_off: bool = False  # it is from a stream that has no end
    cut_arguments: str | None = None  # the beginning of its last call's, if they were cut short
    tools: list[dict[str, Any]] | None = None  # as its engine passed them, if that was not vLLM
    unread: str = ""  # why its response could not be read, worded to follow "is"


@dataclass(frozen=True)
class TokenPrompt:
    """A prompt that a file gives as token ids."""

    ids: list[int]
    text: str = ""  # what the file says that they begin with


@dataclass(frozen=True)
class Written:
    """An API request as its client wrote it."""

    route: str
    body: dict[str, Any]  # out of any log's wrapping, and otherwise unchanged


@dataclass(frozen=True)
class Request:
    """One thing to ask a model: its messages, and all else that came with them."""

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
    tokens: TokenPrompt | None = None  # if so, its one message only says how many
    # None for a row that was no API request, and for a turn that was made of one.
    written: Written | None = field(default=None, compare=False)
    tools_as_written: list[dict[str, Any]] = field(default_factory=list, compare=False)

    @classmethod
    def of(cls, text: str) -> "Request":
        """A request with one user message and nothing else."""
        return cls((Message(role="user", content=text),))

    @property
    def text(self) -> str:
        """The last user message."""
        for message in reversed(self.messages):
            if message.role == "user":
                return message.content
        return ""

    def check_not_empty(self) -> None:
        """Refuse a request with no text, before any model is loaded for it."""
        if not self.text.strip():
            raise UserError(EMPTY_PROMPT)

    def next_turn(self, answer: str) -> "Request | None":
        """The request that asks the first follow-up after this answer; None if there is none."""
        if not self.follow_ups:
            return None
        messages = (
            *self.messages,
            Message(role="assistant", content=answer),
            Message(role="user", content=self.follow_ups[0]),
        )
        return replace(self, messages=messages, follow_ups=self.follow_ups[1:], written=None)

    def answer_places(self) -> list[int]:
        """For each answer to replay, in order, the number of messages before it.

        A server's response gives only itself, since its log has the earlier turns in earlier rows.
        """
        if self.logged and self.logged.from_response:
            return [len(self.messages)]
        places = []
        asked = False
        for place, message in enumerate(self.messages):
            if message.role == "user":
                asked = bool(message.content.strip())
            elif message.role == "assistant" and asked:
                places.append(place)
        if self.logged:
            places.append(len(self.messages))
        return places

    def answer_at(self, place: int) -> LoggedAnswer | None:
        """The answer that follows the first `place` messages."""
        if place == len(self.messages):
            return self.logged
        return LoggedAnswer(self.messages[place])

    def answered_turns(self) -> list["Request"]:
        """A request for each answer to replay, in order."""
        return [
            replace(
                self,
                messages=self.messages[:place],
                follow_ups=(),
                logged=self.answer_at(place),
                written=self.written if place == len(self.messages) else None,
            )
            for place in self.answer_places()
        ]
