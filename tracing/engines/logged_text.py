"""The tokens of a logged answer. A log has its text, after the server has parsed and trimmed it."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from dflash2.advice import Advice, Use
from dflash2.errors import UserError
from dflash2.settings import Settings
from tracing.format.trace import Message, Output, Prompt
from tracing.request.request import LoggedAnswer

if TYPE_CHECKING:
    from tracing.engines.chat import Chat

OWN_MODEL = Advice("Give the server's own model as ", Use("target"), ".")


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
    chat: "Chat", prompt: Prompt, logged: LoggedAnswer, settings: Settings, ends: Collection[int]
) -> Output:
    """`ends` are the target's end tokens."""
    message, reason = logged.message, logged.finish_reason
    if ids := logged.token_ids:
        _check_ids(chat, ids, message.content)
    elif message.tool_calls or message.reasoning_content:
        ids = _from_the_template(chat, prompt, message, ends)
    else:
        ids = chat.encode(message.content + (logged.stop_string or ""))
    if reason == "stop" and ids and ids[-1] not in ends and not logged.stop_string:
        if settings.stop or not ends:  # a stop string may have ended it, and is not in the log
            reason = None
        else:
            ids = [*ids, _end_token(chat, prompt, ends)]
    if not ids:
        raise NotRebuilt("The logged answer has no tokens.")
    return Output(text="", token_ids=ids, finish_reason=reason)


def _from_the_template(
    chat: "Chat", prompt: Prompt, message: Message, ends: Collection[int]
) -> list[int]:
    """A template writes reasoning and tool calls back as the model was trained to write them."""
    whole = _with_answer(chat, prompt, message)
    if whole is None or not whole.startswith(prompt.rendered):
        raise NotRebuilt("The chat template does not write this answer as an ending of its prompt.")
    text = whole[len(prompt.rendered) :]
    wanted = [(message.reasoning_content or "").strip()]
    wanted += [call["function"]["name"] for call in message.tool_calls or ()]
    if not all(part in text for part in wanted):
        raise NotRebuilt("The chat template cannot write this answer's reasoning or tool calls.")
    ids = chat.encode(text)
    return ids[: next((at for at, token in enumerate(ids) if token in ends), None)]


def _end_token(chat: "Chat", prompt: Prompt, ends: Collection[int]) -> int:
    """The one with which the template ends an answer."""
    whole = _with_answer(chat, prompt, Message(role="assistant", content="…")) or ""
    tail = [*chat.encode(whole.rpartition("…")[2]), chat.tokenizer.eos_token_id]
    return next((token for token in tail if token in ends), min(ends))


def _with_answer(chat: "Chat", prompt: Prompt, message: Message) -> str | None:
    if not prompt.messages:
        return None
    arguments = prompt.template_args | {"add_generation_prompt": False}
    try:
        return chat.template.apply([*prompt.messages, message], prompt.tools, arguments)
    except UserError:
        return None


def _check_ids(chat: "Chat", ids: list[int], text: str) -> None:
    """A server's text has its control tokens or leaves them out, as the request says."""
    spelled = b"".join(bytes.fromhex(chat.token(one).bytes) for one in ids).decode(errors="replace")
    if not any(text.strip()[:24] in whole for whole in (chat.decode(ids), spelled)):
        raise UserError(
            "The log's token ids do not spell its text with this tokenizer. " + OWN_MODEL
        )
