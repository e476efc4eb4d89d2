"""One entry of a prompt file or a log, from whichever shape it came in."""

import re
from dataclasses import replace
from typing import Any

from dflash2.errors import UserError
from tracing.format.files import MAX_SETTINGS_DEPTH, depth
from tracing.format.trace import Message
from tracing.request import fields as sorting
from tracing.request.messages import is_message, message_from, tools_from, unpacked
from tracing.request.request import LoggedAnswer, NoRequest, Request, by_key, key_of
from tracing.request.responses import logged_answer

CONVERSATION_KEYS = ("messages", "conversations", "conversation", "turns")
PROMPT_KEYS = (
    *(*CONVERSATION_KEYS, "prompt", "prompts", "question", "questions"),
    *("problem", "instruction", "text", "input"),
)  # the first that is present counts
BODY_KEYS = ("request", "body", "request_body")
RESPONSE_KEYS = ("response", "response_body", "completion", "output")
_SYSTEM_KEYS = ("system", "system_prompt", "system_message")
_CONTEXT_KEYS = ("context", "passage")
_ROUTING = ("method", "url")
_NO_ANSWER = Message(role="assistant", content="")
_MOST_DEPTH = 100  # a trace must hold it, and still open


def request_from(value: Any, where: str) -> Request:
    """For one that was given by itself, and so cannot be skipped."""
    try:
        return entry_request(value)
    except NoRequest as problem:
        raise UserError(f"{where} {problem}.") from None


def entry_request(value: Any) -> Request:
    """A chat that ends with an answer gives the request before it, with that answer logged."""
    if not isinstance(value, dict):
        value = {"prompt": value}
    fields, lost = _filled(value), list[str]()
    response = _take(fields, RESPONSE_KEYS)
    outer, sent = {}, False
    for key in BODY_KEYS:
        if isinstance(body := unpacked(fields.get(key)), dict) and not sent:
            del fields[key]
            outer, fields, value, sent = fields, _filled(body), body, True
    for key in ("extra_body", "sampling_params"):
        if isinstance(fields.get(key), dict):
            fields |= _filled(fields.pop(key))
    key, content = _prompt(fields, value)
    # A body with no messages is a completion. So is a bare row that only a server would take.
    for_a_server = sent or {"model", "max_tokens"} <= fields.keys() or _is_completion(response)
    raw = for_a_server and key in ("prompt", "text") and not _is_chat(content)
    request = _conversation(content, raw, lost)
    media = {"messages": content} if lost and key == "messages" else {}
    template_args = sorting.take_template_args(fields)
    if not template_args.get("continue_final_message"):
        request = _without_last_answer(request)
    if not raw:
        request = _with_other_columns(request, key, fields)
    if not request.text.strip():
        raise NoRequest("has no user message")
    tools, options = tools_from(fields.pop("tools", None)), sorting.take_options(fields, lost)
    if depth(template_args) >= MAX_SETTINGS_DEPTH or depth([tools, content]) > _MOST_DEPTH:
        raise NoRequest("is nested too deep")
    if response is not None:
        answer = logged_answer(_response(response), lost)
        request = replace(request, logged=answer or LoggedAnswer(_NO_ANSWER, from_response=True))
    for_servers = sorting.take_not_honoured(fields, sent)
    tags, unused = sorting.tags_of({k: v for k, v in outer.items() if k not in _ROUTING}, fields)
    return replace(
        request,
        tools=tools,
        template_args=template_args,
        options=options,
        raw=raw,
        tags=tags,
        not_honoured=tuple(dict.fromkeys([*(name[:80] for name in for_servers), *lost])),
        for_servers=for_servers | media,
        notices=request.notices + tuple(f"The field {name} is not used." for name in unused),
    )


def _filled(value: dict[str, Any]) -> dict[str, Any]:
    return {key: item for key, item in by_key(value).items() if item != ""}


def _take(fields: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next((fields.pop(key) for key in keys if key in fields), None)


def _prompt(fields: dict[str, Any], written: dict[str, Any]) -> tuple[str, Any]:
    names = list(map(key_of, written))
    key = next((key for key in PROMPT_KEYS if key in fields), None)
    if key is None:
        blank = set(names) & set(PROMPT_KEYS)
        raise NoRequest("is empty" if blank else "has no prompt, question, turns or messages")
    if names.count(key) > 1:
        raise NoRequest(f"has {key} twice")
    content = fields.pop(key)
    if key in CONVERSATION_KEYS and isinstance(content, str) and content.lstrip().startswith("["):
        content = unpacked(content)
        if isinstance(content, str):
            raise NoRequest(f"has {key} that are not valid JSON")
    return key, content


def _response(value: Any) -> Any:
    """A model's own answer may be JSON too, and then it stays text."""
    inner = unpacked(value)
    whole = isinstance(inner, dict) and inner.keys() & {"choices", "status_code", "meta_info"}
    return inner if whole else value


def _is_completion(response: Any) -> bool:
    return isinstance(response, dict) and response.get("object") == "text_completion"


def _is_chat(content: Any) -> bool:
    return isinstance(content, list) and bool(content) and all(map(is_message, content))


def _conversation(content: Any, raw: bool, lost: list[str]) -> Request:
    if _is_chat(content):
        return Request(tuple(message_from(item, lost) for item in content))
    texts = content if isinstance(content, list) else [content]
    if not all(isinstance(text, str) for text in texts):
        raise NoRequest("is not a text, a list of turns or a list of chat messages")
    if not texts or not all(text.strip() for text in texts):
        raise NoRequest("is empty")
    if raw and len(texts) > 1:
        lost.append("the prompts after the first in its list")
    return replace(Request.of(texts[0]), follow_ups=() if raw else tuple(texts[1:]))


def _without_last_answer(request: Request) -> Request:
    while request.messages and (last := request.messages[-1]).role == "assistant":
        request = replace(request, messages=request.messages[:-1], logged=LoggedAnswer(last))
    return request


def _with_other_columns(request: Request, key: str, fields: dict[str, Any]) -> Request:
    """A data set keeps the system prompt, the context and the choices beside the question."""
    messages, notices = list(request.messages), []
    answer = fields.pop("answer", None)
    if key not in CONVERSATION_KEYS and len(messages) == 1:
        added = []
        for name in ("input",) * (key == "instruction") + _CONTEXT_KEYS:
            if isinstance(fields.get(name), str):
                added.append(fields.pop(name))
                notices.append(f"The field {name} is put after the prompt.")
        if choices := _choices(fields.get("choices")):
            del fields["choices"]
            added, answer = [*added, choices], None  # its answer is a place in the list
            notices.append("The choices are put after the prompt, lettered from A.")
        if added:
            messages[0] = Message(role="user", content="\n\n".join([messages[0].content, *added]))
    for name in _SYSTEM_KEYS:
        if isinstance(fields.get(name), str):
            messages.insert(0, Message(role="system", content=fields.pop(name)))
            break
    reference = None if answer is None else _reference(str(answer))
    return replace(request, messages=tuple(messages), answer=reference, notices=tuple(notices))


def _choices(value: Any) -> str:
    items = unpacked(value)
    items = items.get("text") if isinstance(items, dict) else items
    if not isinstance(items, list) or len(items) > 26:
        return ""
    if any(isinstance(item, dict | list) for item in items):
        return ""
    return "\n".join(f"{chr(ord('A') + place)}. {item}" for place, item in enumerate(items))


def _reference(text: str) -> str:
    """A comma that cannot part thousands is a decimal comma."""
    decimal = re.fullmatch(r"\s*(-?\d+|-?\d{1,3}(?:[. \xa0]\d{3})+),(\d+)\s*", text)
    if decimal is None or re.fullmatch(r"\s*-?[1-9]\d{0,2},\d{3}\s*", text):
        return text
    return re.sub(r"[. \xa0]", "", decimal[1]) + "." + decimal[2]
