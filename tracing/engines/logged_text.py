"""The tokens of a logged answer. A log has its text, after the server has parsed and trimmed it."""

import json
from collections.abc import Collection
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from pydantic_core import from_json

from dflash2.advice import Advice, Use
from dflash2.errors import UserError
from dflash2.settings import Settings
from tracing.format.trace import Message, Output, Prompt
from tracing.request.request import LoggedAnswer

if TYPE_CHECKING:
    from tracing.engines.chat import Chat

OWN_MODEL = Advice("Give the server's own model as ", Use("target"), ".")
_CUT = "dflash2cut"  # a word that no template has, to find where an answer was cut off


class NotRebuilt(UserError):
    """What the model wrote cannot be told from the log."""


def as_served(chat: "Chat", prompt: Prompt, logged: LoggedAnswer) -> None:
    """Take the prompt's ids from the log if it has them, and note where the two differ."""
    if logged.prompt_ids and logged.prompt_ids != prompt.token_ids:
        chat.check_ids(logged.prompt_ids, prompt.text)
        prompt.token_ids = logged.prompt_ids
        prompt.rendered = chat.tokenizer.decode(logged.prompt_ids)
        prompt.notices.append("The server rendered the prompt otherwise, so its own ids are used.")
    if logged.record.prompt_tokens not in (None, len(prompt.token_ids)):
        prompt.notices.append(
            "The server counted another number of prompt tokens. Its chat template may differ."
        )


def logged_output(
    chat: "Chat",
    prompt: Prompt,
    logged: LoggedAnswer,
    settings: Settings,
    end_ids: Collection[int],
    limit: int | None,
) -> Output:
    """The tokens that the model wrote, with the end token that a log's text leaves out.

    `limit` is the request's own limit on tokens.
    """
    ids = _written_ids(chat, prompt, logged, end_ids, limit)
    if not ids:
        raise NotRebuilt("The logged answer has no tokens.")
    reason = logged.finish_reason
    if reason == "stop" and ids[-1] not in end_ids and not logged.stop_string:
        none_is_missing = len(ids) == logged.record.output_tokens
        if none_is_missing and len(ids) == limit:
            reason = "length"
        elif (none_is_missing and logged.token_ids) or settings.stop or not end_ids:
            reason = None
        else:
            ids = [*ids, _end_token(chat, prompt, end_ids)]
    return Output(text="", token_ids=ids, finish_reason=reason)


def _written_ids(
    chat: "Chat", prompt: Prompt, logged: LoggedAnswer, end_ids: Collection[int], limit: int | None
) -> list[int]:
    """The log's own ids of an answer, or else those of its text."""
    message = logged.message
    if ids := logged.token_ids:
        chat.check_ids(ids, message.content)
        # A training mask often takes in the line break that a template puts after the end token.
        if len(ids) > 1 and ids[-2] in end_ids and chat.decode(ids[-1:]).isspace():
            return ids[:-1]
        return ids
    if not message.tool_calls and not message.reasoning_content:
        return chat.encode(message.content + (logged.stop_string or ""))
    closed = _from_the_template(chat, prompt, message, end_ids)
    count = logged.record.output_tokens
    # vLLM reports a call that it cut short as a finished one, and its parser may close it.
    is_past_the_limit = message.tool_calls and count and count == limit and len(closed) > count
    if not _was_cut(logged) and not is_past_the_limit:
        return closed
    if message.tool_calls and logged.cut_arguments is None and count:
        return closed[:count]
    return chat.encode(_cut_text(chat, prompt, logged))


def _was_cut(logged: LoggedAnswer) -> bool:
    """Whether an answer lacks what a template would write to close it."""
    message = logged.message
    only_reasons = logged.from_response and not message.content and not message.tool_calls
    stopped_in_reasoning = only_reasons and logged.finish_reason is None
    return logged.finish_reason == "length" or logged.broke_off or stopped_in_reasoning


def _cut_text(chat: "Chat", prompt: Prompt, logged: LoggedAnswer) -> str:
    """The text of an answer up to where it was cut off.

    A template closes every part that it writes, so a mark is put at the cut and looked for.
    """
    message = logged.message
    if message.tool_calls:
        return _text_to_cut_call(chat, prompt, message, logged.cut_arguments)
    field = "content" if message.content else "reasoning_content"
    marked = message.model_copy(update={field: getattr(message, field) + _CUT})
    return _before_the_mark(_answer_text(chat, prompt, marked))


def _text_to_cut_call(chat: "Chat", prompt: Prompt, message: Message, cut: str | None) -> str:
    """The text of an answer that ends in its last call. `cut` is how that one's arguments begin."""
    assert message.tool_calls
    *earlier, call = message.tool_calls

    def text_with(**changes: Any) -> str:
        changed = call | {"function": call["function"] | changes}
        marked = message.model_copy(update={"tool_calls": [*earlier, changed]})
        return _answer_text(chat, prompt, marked)

    # A template that writes the arguments as JSON takes the log's text as it is.
    before, has_mark, _ = text_with(arguments={_CUT: 0}).partition(json.dumps({_CUT: 0}))
    if has_mark and cut is not None:
        return before + cut
    arguments = call["function"]["arguments"] if cut is None else _begun_arguments(cut)
    if has_mark:
        return before + json.dumps(arguments, ensure_ascii=False)
    if not arguments:
        return _before_the_mark(text_with(name=call["function"]["name"] + _CUT))
    name, value = list(arguments.items())[-1]
    written = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if cut is not None and isinstance(value, dict | list):
        written = written.rstrip('"]}')  # the parser closed these, and the model may not have
    return _before_the_mark(text_with(arguments=arguments | {name: written + _CUT}))


def _begun_arguments(cut: str) -> dict[str, Any]:
    """The arguments that the beginning of their JSON holds, the last perhaps only in part."""
    try:
        arguments = from_json(cut.strip() or "{", allow_partial="trailing-strings")
    except ValueError:
        arguments = None
    if not isinstance(arguments, dict):
        raise NotRebuilt("The answer is cut off in a tool call whose arguments are not JSON.")
    return arguments


def _before_the_mark(text: str) -> str:
    before, has_mark, _ = text.partition(_CUT)
    if not has_mark:
        raise NotRebuilt("The chat template does not show where this answer was cut off.")
    return before


def _answer_text(chat: "Chat", prompt: Prompt, message: Message) -> str:
    """What the chat template writes after the prompt for an answer."""
    conversation = _with_answer(chat, prompt, message)
    if conversation is None or not conversation.startswith(prompt.rendered):
        raise NotRebuilt("The chat template does not write this answer as an ending of its prompt.")
    return conversation[len(prompt.rendered) :]


def _from_the_template(
    chat: "Chat", prompt: Prompt, message: Message, end_ids: Collection[int]
) -> list[int]:
    """The ids of an answer as the chat template writes it, up to its end token.

    A template writes reasoning and tool calls back as the model was trained to write them.
    """
    answer = _answer_text(chat, prompt, message)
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
