"""The tokens of a logged answer. A log has its text, after the server has parsed and trimmed it."""

from collections.abc import Collection
from itertools import takewhile
from typing import TYPE_CHECKING

from dflash2.advice import Advice, Use
from dflash2.errors import UserError
from dflash2.settings import Settings
from tracing.format.trace import Message, Output, Prompt
from tracing.request.request import LoggedAnswer

if TYPE_CHECKING:
    from tracing.engines.chat import Chat

OWN_MODEL = Advice("Give the server's own model as ", Use("target"), ".")
_CHECKED_CHARACTERS = 24  # of a logged text, to look for in what its token ids spell


class NotRebuilt(UserError):
    """What the model wrote cannot be told from the log."""


def as_served(chat: "Chat", prompt: Prompt, logged: LoggedAnswer) -> None:
    """Take the prompt's ids from the log if it has them, and note where the two differ."""
    if logged.prompt_ids and logged.prompt_ids != prompt.token_ids:
        _check_ids(chat, logged.prompt_ids, prompt.text)
        prompt.token_ids = logged.prompt_ids
        prompt.rendered = chat.tokenizer.decode(logged.prompt_ids)
        prompt.notices.append("The server rendered the prompt otherwise, so its own ids are used.")
    if logged.record.prompt_tokens not in (None, len(prompt.token_ids)):
        prompt.notices.append(
            "The server counted another number of prompt tokens. Its chat template may differ."
        )


def logged_output(
    chat: "Chat", prompt: Prompt, logged: LoggedAnswer, settings: Settings, end_ids: Collection[int]
) -> Output:
    """The tokens that the model wrote, with the end token that a log's text leaves out."""
    message = logged.message
    reason = logged.finish_reason
    if ids := logged.token_ids:
        _check_ids(chat, ids, message.content)
    elif message.tool_calls or message.reasoning_content:
        ids = _from_the_template(chat, prompt, message, end_ids)
    else:
        ids = chat.encode(message.content + (logged.stop_string or ""))
    if not ids:
        raise NotRebuilt("The logged answer has no tokens.")
    if reason == "stop" and ids[-1] not in end_ids and not logged.stop_string:
        if settings.stop or not end_ids:  # a stop string may have ended it, and is not in the log
            reason = None
        else:
            ids = [*ids, _end_token(chat, prompt, end_ids)]
    return Output(text="", token_ids=ids, finish_reason=reason)


def _from_the_template(
    chat: "Chat", prompt: Prompt, message: Message, end_ids: Collection[int]
) -> list[int]:
    """The ids of an answer as the chat template writes it, up to its end token.

    A template writes reasoning and tool calls back as the model was trained to write them.
    """
    conversation = _with_answer(chat, prompt, message)
    if conversation is None or not conversation.startswith(prompt.rendered):
        raise NotRebuilt("The chat template does not write this answer as an ending of its prompt.")
    answer = conversation[len(prompt.rendered) :]
    expected = [(message.reasoning_content or "").strip()]
    expected += [call["function"]["name"] for call in message.tool_calls or ()]
    if not all(part in answer for part in expected):
        raise NotRebuilt("The chat template cannot write this answer's reasoning or tool calls.")
    return list(takewhile(lambda token: token not in end_ids, chat.encode(answer)))


def _end_token(chat: "Chat", prompt: Prompt, end_ids: Collection[int]) -> int:
    """The end token with which the template closes an answer, or else the tokenizer's."""
    conversation = _with_answer(chat, prompt, Message(role="assistant", content="…")) or ""
    after_the_answer = conversation.rpartition("…")[2]
    for token in [*chat.encode(after_the_answer), chat.tokenizer.eos_token_id]:
        if token in end_ids:
            return token
    return min(end_ids)


def _with_answer(chat: "Chat", prompt: Prompt, message: Message) -> str | None:
    """The text of the conversation with this answer added; None if it cannot be rendered."""
    if not prompt.messages:
        return None
    arguments = prompt.template_args | {"add_generation_prompt": False}
    try:
        return chat.template.apply([*prompt.messages, message], prompt.tools, arguments)
    except UserError:
        return None


def _check_ids(chat: "Chat", ids: list[int], text: str) -> None:
    """Refuse token ids that do not spell the beginning of the logged text.

    A server's text has its control tokens or leaves them out, as the request says.
    """
    spelled = b"".join(bytes.fromhex(chat.token(token_id).bytes) for token_id in ids)
    with_control_tokens = spelled.decode(errors="replace")
    beginning = text.strip()[:_CHECKED_CHARACTERS]
    if beginning not in chat.decode(ids) and beginning not in with_control_tokens:
        raise UserError(
            "The log's token ids do not spell its text with this tokenizer. " + OWN_MODEL
        )
