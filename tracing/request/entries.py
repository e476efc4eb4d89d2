"""One entry of a prompt file or a log, from whichever shape it came in."""

import re
import sys
from dataclasses import replace
from string import ascii_uppercase
from typing import Any

from dflash2.errors import UserError
from tracing.format.files import MAX_SETTINGS_DEPTH, depth
from tracing.format.trace import Message
from tracing.request.budget import MESSAGE_BYTES, Budget
from tracing.request.fields import (
    NAME_LENGTH,
    tags_of,
    take_not_honoured,
    take_options,
    take_template_args,
)
from tracing.request.messages import is_message, message_from, tools_from, unpacked
from tracing.request.request import (
    CHAT,
    COMPLETIONS,
    LoggedAnswer,
    NoRequest,
    Request,
    Written,
    by_key,
    key_of,
)
from tracing.request.responses import logged_answer

CONVERSATION_KEYS = ("messages", "conversations", "conversation", "turns")
# The first of these that an entry has holds its prompt.
PROMPT_KEYS = (
    *CONVERSATION_KEYS,
    "prompt",
    "prompts",
    "question",
    "questions",
    "problem",
    "instruction",
    "text",
    "input",
)
BODY_KEYS = ("request", "body", "request_body")
RESPONSE_KEYS = ("response", "response_body", "completion", "output")
_SYSTEM_KEYS = ("system", "system_prompt", "system_message")
_CONTEXT_KEYS = ("context", "passage")
_ROUTING = ("method", "url", "route")
_NO_ANSWER = Message(role="assistant", content="")
_MOST_DEPTH = 100  # of nesting in tools and messages: a trace must hold them, and still open


def request_from(value: Any, where: str) -> Request:
    """The request in an entry that was given by itself, and so is refused and not skipped.

    `where` names the entry in the error.
    """
    try:
        return entry_request(value, Budget(where))
    except NoRequest as problem:
        raise UserError(f"{where} {problem}.") from None


def entry_request(value: Any, budget: Budget | None = None) -> Request:
    """The request in an entry. `NoRequest` says why if it holds none.

    A chat that ends with an answer gives the request before it, with that answer logged.
    `budget` is that of the file which the entry is from.
    """
    budget = budget or Budget("The request")
    written = value if isinstance(value, dict) else {"prompt": value}
    # Each step below removes the fields that it uses. What is left at the end becomes tags.
    fields = _filled(written, budget)
    response = _take(fields, RESPONSE_KEYS)

    # A server's log has the body that was sent inside an envelope of other fields.
    envelope: dict[str, Any] = {}
    body = _take_body(fields, budget)
    sent = body is not None
    if body is not None:
        envelope = {key: fields[key] for key in fields if key not in _ROUTING}
        written = body
        fields = _filled(body, budget)
    for key in ("extra_body", "sampling_params"):
        if isinstance(fields.get(key), dict):
            fields |= _filled(fields.pop(key), budget)

    prompt_key, content = _take_prompt(fields, written, budget)
    # A body with no messages is a completion. So is a bare row that only a server would take.
    for_a_server = sent or {"model", "max_tokens"} <= fields.keys() or _is_completion(response)
    raw = for_a_server and prompt_key in ("prompt", "text") and not _is_chat(content)
    lost: list[str] = []  # what the entry asks for and a model here cannot be given
    request = _conversation(content, raw, lost, budget)
    # A server can still be given the messages as they came, with their images and the like.
    whole_messages = {"messages": content} if lost and prompt_key == "messages" else {}

    template_args = take_template_args(fields, budget)
    if not template_args.get("continue_final_message"):
        request = _without_last_answer(request)
    if not raw:
        request = _with_other_columns(request, prompt_key, fields, budget)
    if not request.text.strip():
        raise NoRequest("has no user message")

    as_written = None
    if raw and prompt_key == "prompt":
        as_written = Written(COMPLETIONS, written)
    elif isinstance(written.get("messages"), list) and (sent or "model" in fields):
        as_written = None if request.logged else Written(CHAT, written)

    tools = tools_from(fields.pop("tools", None), budget)
    options = take_options(fields, lost, budget)
    if depth(template_args) >= MAX_SETTINGS_DEPTH or depth([tools, content]) > _MOST_DEPTH:
        raise NoRequest("is nested too deep")
    if response is not None:
        answer = logged_answer(_unpacked_response(response, budget), lost, budget)
        request = replace(request, logged=answer or LoggedAnswer(_NO_ANSWER, from_response=True))

    for_servers = take_not_honoured(fields, sent)
    not_honoured = [name[:NAME_LENGTH] for name in for_servers] + lost
    tags, unused = tags_of(envelope, fields, budget=budget)
    return replace(
        request,
        tools=tools,
        template_args=template_args,
        options=options,
        raw=raw,
        written=as_written,
        tags=tags,
        not_honoured=tuple(dict.fromkeys(not_honoured)),
        for_servers=for_servers | whole_messages,
        notices=request.notices + tuple(f"The field {name} is not used." for name in unused),
    )


def _filled(entry: dict[str, Any], budget: Budget) -> dict[str, Any]:
    """An entry's fields that are neither null nor empty text, by their keys in lower case."""
    return {key: value for key, value in by_key(entry, budget).items() if value != ""}


def _take(fields: dict[str, Any], keys: tuple[str, ...]) -> Any:
    """Remove the first of these fields that is present, and return its value; else None."""
    for key in keys:
        if key in fields:
            return fields.pop(key)
    return None


def _take_body(fields: dict[str, Any], budget: Budget) -> dict[str, Any] | None:
    """Remove and return the body that was sent to a server, if a field holds one."""
    for key in BODY_KEYS:
        body = unpacked(fields.get(key), budget)
        if isinstance(body, dict):
            del fields[key]
            return body
    return None


def _take_prompt(
    fields: dict[str, Any], written: dict[str, Any], budget: Budget
) -> tuple[str, Any]:
    """Remove the prompt's field, and return its key and its content.

    `written` is the entry as the file has it, with its blank and its repeated fields.
    """
    names = list(map(key_of, written))
    key = next((key for key in PROMPT_KEYS if key in fields), None)
    if key is None:
        if any(name in PROMPT_KEYS for name in names):
            raise NoRequest("is empty")
        raise NoRequest("has no prompt, question, turns or messages")
    if names.count(key) > 1:
        raise NoRequest(f"has {key} twice")
    content = fields.pop(key)
    if key in CONVERSATION_KEYS and isinstance(content, str) and content.lstrip().startswith("["):
        content = unpacked(content, budget)
        if isinstance(content, str):
            raise NoRequest(f"has {key} that are not valid JSON")
    return key, content


def _unpacked_response(value: Any, budget: Budget) -> Any:
    """A response that was logged as JSON text, as an object.

    A model's own answer may be JSON too, and that stays text.
    """
    inner = unpacked(value, budget)
    if isinstance(inner, dict) and inner.keys() & {"choices", "status_code", "meta_info"}:
        return inner
    return value


def _is_completion(response: Any) -> bool:
    return isinstance(response, dict) and response.get("object") == "text_completion"


def _is_chat(content: Any) -> bool:
    return isinstance(content, list) and bool(content) and all(map(is_message, content))


def _conversation(content: Any, raw: bool, lost: list[str], budget: Budget) -> Request:
    """A request with only its messages, from a chat, a text or a list of a user's turns."""
    if _is_chat(content):
        return Request(tuple(message_from(message, lost, budget) for message in content))
    texts = content if isinstance(content, list) else [content]
    budget.spend(len(texts[1:]) * MESSAGE_BYTES, "the number of its turns")
    if not all(isinstance(text, str) for text in texts):
        raise NoRequest("is not a text, a list of turns or a list of chat messages")
    if not texts or not all(text.strip() for text in texts):
        raise NoRequest("is empty")
    if raw and len(texts) > 1:
        lost.append("the prompts after the first in its list")
    return replace(Request.of(texts[0]), follow_ups=() if raw else tuple(texts[1:]))


def _without_last_answer(request: Request) -> Request:
    """The request before a chat's closing assistant turns, with the first of those logged."""
    end = len(request.messages)
    while end and request.messages[end - 1].role == "assistant":
        end -= 1
    return replace(request, messages=request.messages[:end], logged=request.answer_at(end))


def _with_other_columns(
    request: Request, prompt_key: str, fields: dict[str, Any], budget: Budget
) -> Request:
    """The request with what a data set keeps beside the question.

    That is the system prompt, the context, the choices and the reference answer.
    """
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
    for name in _SYSTEM_KEYS:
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
