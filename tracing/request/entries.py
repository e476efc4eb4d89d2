"""One entry of a prompt file or a log, from whichever shape it came in."""

from dataclasses import replace
from typing import Any

from dflash2.errors import UserError
from tracing.format.files import MAX_SETTINGS_DEPTH, depth
from tracing.request import messages_api, responses_api, token_rows
from tracing.request.apis import agent_api_of, route_in
from tracing.request.budget import MESSAGE_BYTES, Budget
from tracing.request.columns import with_other_columns
from tracing.request.fields import (
    NAME_LENGTH,
    tags_of,
    take_not_honoured,
    take_options,
    take_template_args,
)
from tracing.request.messages import CHAT_AS_TEXT, is_chat, message_from
from tracing.request.names import CONVERSATION_KEYS, PROMPT_KEYS, prompt_key_of
from tracing.request.other_shapes import refuse_other_shapes
from tracing.request.pairing import is_answer
from tracing.request.request import (
    CHAT,
    COMPLETIONS,
    MESSAGES,
    RESPONSES,
    NoRequest,
    Request,
    Written,
)
from tracing.request.responses import answer_and_body
from tracing.request.tools import functions_of, served_tools, vllm_tools
from tracing.request.values import (
    Fields,
    as_object,
    as_text,
    filled,
    key_of,
    objects_in,
    token_ids,
    unpacked,
)
from tracing.request.wrappers import Entry, unwrapped

_NESTED_OPTIONS = ("extra_body", "sampling_params", "model_parameters", "optional_params")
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
    """The last request in an entry, which is nearly always its only one."""
    return entry_requests(value, budget or Budget("The request"))[-1]


def entry_requests(value: Any, budget: Budget) -> list[Request]:
    """The request in an entry, or one for each answer in a row of token ids.

    `NoRequest` says why if it holds none. `budget` is that of the file which the entry is from.
    """
    if isinstance(value, dict) and is_answer(value):
        raise NoRequest("is a server's answer, without the request that it answers")
    entry = unwrapped(value, budget)
    # Each step below removes the fields that it uses. What is left at the end becomes tags.
    fields = _fields_of(entry, budget)
    refuse_other_shapes(fields, entry.address, entry.response)
    if not token_rows.has_mask(fields):
        return [_request(entry, fields, budget)]

    text = as_text(fields.pop("text", None))  # all of the row's ids, spelled out
    if prompt_key_of(fields):
        return [_request_beside_ids(entry, fields, budget)]
    answers = token_rows.take_answers(fields, budget)
    requests = []
    for answer in answers:
        assert answer.prompt_ids
        budget.spend(len(fields) * MESSAGE_BYTES, "the fields that each answer of a row has")
        request = token_rows.request_of_ids(answer.prompt_ids, text)
        request = _with_other_fields(request, entry, dict(fields), budget)
        requests.append(replace(request, logged=answer, written=_completion_of_ids(request)))
    return requests


def _request_beside_ids(entry: Entry, fields: Fields, budget: Budget) -> Request:
    """The request in a row that has it both as text and as ids. A lone answer keeps its ids."""
    rest = dict(fields)
    try:
        answers = token_rows.take_answers(rest, budget)
    except NoRequest:
        answers = []
    if len(answers) != 1:
        return _request(entry, fields, budget)  # which names the ids as not used
    request = _request(entry, rest, budget)
    message = (request.logged or answers[0]).message
    return replace(request, logged=replace(answers[0], message=message))


def _fields_of(entry: Entry, budget: Budget) -> Fields:
    """An entry's fields, with its nested options among them and its JSON texts parsed."""
    fields = filled(entry.body, budget)
    if "input_ids" in fields:
        token_rows.lift_sampling(fields)
    for key in _NESTED_OPTIONS:
        if isinstance(options := unpacked(fields.get(key), budget), dict):
            del fields[key]
            fields |= filled(options, budget)
    if "tools" in fields:
        fields["tools"] = unpacked(fields["tools"], budget)
    key = prompt_key_of(fields)
    text = as_text(fields.get(key))
    if key in CONVERSATION_KEYS and text.lstrip().startswith("["):
        fields[key] = unpacked(text, budget)
        if isinstance(fields[key], str):
            raise NoRequest(f"has {key} that are not valid JSON")
    elif '"role"' in text and not entry.sent and is_chat(chat := unpacked(text, budget)):
        fields[key] = chat
    elif CHAT_AS_TEXT.match(text) and text.rstrip().endswith("'}]") and not entry.sent:
        raise NoRequest("has messages in Python's notation, and not in JSON")
    return fields


def _request(entry: Entry, fields: Fields, budget: Budget) -> Request:
    """The request in an entry's fields.

    A chat that ends with an answer gives the request before it, with that answer logged.
    """
    lost = entry.lost  # what the entry asks for and a model here cannot be given
    notices: list[str] = []
    is_api_request = entry.sent or bool(fields.keys() & {"model", "anthropic_version"})
    route = agent_api_of(fields, route_in(entry.address), entry.sent, entry.response)
    if route == MESSAGES:
        fields = messages_api.as_chat(fields, lost, notices, budget)
    elif route == RESPONSES:
        fields = responses_api.as_chat(fields, lost, budget)

    prompt_key, content = _take_prompt(fields, entry.body)
    request = _conversation(content, prompt_key, _is_completion(entry, fields), lost, budget)
    if route == RESPONSES:
        responses_api.put_names_first(request.messages)
    if request.messages[-1].role == "assistant" and not _continues(fields, budget):
        request = _without_last_answer(request)
    asked = request.messages
    # A server can still be given the messages as they came, with their images and the like.
    if lost and prompt_key == "messages":
        request = replace(request, for_servers={"messages": content[: len(asked)]})
    if not request.raw:
        request = with_other_columns(request, prompt_key, fields, budget)
    _check_user_message(request, lost)

    request = replace(request, tools_as_written=fields.pop("tools", None) or [])
    functions = functions_of(request.tools_as_written, budget)
    request = replace(request, tools=vllm_tools(functions), notices=(*request.notices, *notices))
    if depth([request.tools, content]) > _MOST_DEPTH:
        raise NoRequest("is nested too deep")
    tool_choice = fields.get("tool_choice")
    is_saved_chat = request.logged is not None and entry.response is None
    request = _with_other_fields(request, entry, fields, budget)
    if (is_api_request or route) and not is_saved_chat and request.messages == asked:
        request = replace(request, written=_as_written(entry.body, route, request, budget))
    if request.tokens and not request.written:
        request = replace(request, written=_completion_of_ids(request))
    if entry.response is None:
        return request
    return _with_response(request, entry, functions, tool_choice, budget)


def _with_other_fields(request: Request, entry: Entry, fields: Fields, budget: Budget) -> Request:
    """The request with its options, its tags, and the names of all that is not used."""
    template_args = take_template_args(fields, budget)
    if depth(template_args) >= MAX_SETTINGS_DEPTH:
        raise NoRequest("is nested too deep")
    options = take_options(fields, entry.lost, budget)
    columns = as_object(entry.envelope.get("metadata"))
    for_servers = take_not_honoured(fields, entry.sent, columns)
    not_honoured = [name[:NAME_LENGTH] for name in for_servers] + entry.lost
    tags, unused = tags_of(dict(entry.envelope), fields, budget=budget)
    return replace(
        request,
        template_args={} if request.tokens else template_args,  # its ids hold their effect
        options=options,
        tags=tags,
        not_honoured=tuple(dict.fromkeys(not_honoured)),
        for_servers=for_servers | request.for_servers,
        notices=request.notices + tuple(f"The field {name} is not used." for name in unused),
    )


def _with_response(
    request: Request, entry: Entry, functions: list[Fields], tool_choice: Any, budget: Budget
) -> Request:
    """The request with the answer in its entry's response."""
    lost = list(request.not_honoured)
    limit = request.options.get("max_new_tokens")
    answer, body = answer_and_body(entry.response, limit, entry.counts, lost, budget)
    if request.logged and request.logged.message.content != answer.message.content:
        lost.append("the assistant's message at the end of the request")
    notices = request.notices
    if answer.broke_off:
        notices += ("The saved stream breaks off, so the answer is only what came before.",)
    return replace(
        request,
        logged=replace(answer, tools=served_tools(functions, tool_choice, body, budget)),
        not_honoured=tuple(dict.fromkeys(lost)),
        notices=notices,
    )


def _as_written(
    body: Fields, route: str | None, request: Request, budget: Budget
) -> Written | None:
    """The body with its route, if a server would take it as it is."""
    has_messages = any("role" in message for message in objects_in(body.get("messages")))
    if route == RESPONSES:
        has_its_prompt = "input" in body
    elif request.raw:
        route = COMPLETIONS
        has_its_prompt = "prompt" in body
    else:
        route = route or CHAT
        has_its_prompt = has_messages
    has_tools_as_text = isinstance(body.get("tools"), str)
    if not has_its_prompt or has_tools_as_text or body.keys() & set(_NESTED_OPTIONS[1:]):
        return None
    if "extra_body" in body:  # a client's SDK sends these fields beside the others
        rest = {key: value for key, value in body.items() if key != "extra_body"}
        body = rest | as_object(unpacked(body["extra_body"], budget))
    return Written(route, body)


def _completion_of_ids(request: Request) -> Written:
    """The request that gives a server a prompt of token ids, which has no text to send."""
    assert request.tokens
    options = dict(request.options)
    if "max_new_tokens" in options:
        options["max_tokens"] = options.pop("max_new_tokens")
    return Written(COMPLETIONS, {"prompt": request.tokens.ids} | options)


def _take_prompt(fields: Fields, written: Fields) -> tuple[str, Any]:
    """Remove the prompt's field, and return its key and its content.

    `written` is the entry as the file has it, with its blank and its repeated fields.
    """
    names = list(map(key_of, written))
    key = prompt_key_of(fields)
    if not key and token_ids(fields.get("input_ids")):
        key = "input_ids"
    if not key:
        if any(name in PROMPT_KEYS for name in names):
            raise NoRequest("is empty")
        raise NoRequest("has no prompt, question, turns or messages under those names")
    if names.count(key) > 1:
        raise NoRequest(f"has {key} twice")
    return key, fields.pop(key)


def _is_completion(entry: Entry, fields: Fields) -> bool:
    """Whether a prompt that is no chat went to a server, or is one that only a server takes."""
    was_completed = as_object(entry.response).get("object") == "text_completion"
    return entry.sent or {"model", "max_tokens"} <= fields.keys() or was_completed


def _conversation(
    content: Any, key: str, is_completion: bool, lost: list[str], budget: Budget
) -> Request:
    """A request with only its messages, from a chat, a text, token ids or a user's turns."""
    if is_chat(content):
        return Request(tuple(message_from(message, lost, budget) for message in content))
    texts = content if isinstance(content, list) else [content]
    if key in ("prompt", "input_ids") and (ids := token_ids(content)):
        return token_rows.request_of_ids(ids)
    budget.spend(len(texts[1:]) * MESSAGE_BYTES, "the number of its turns")
    if not all(isinstance(text, str) for text in texts):
        raise NoRequest("is not a text, a list of turns or a list of chat messages")
    if not texts or not all(text.strip() for text in texts):
        raise NoRequest("is empty")
    if not is_completion or key not in ("prompt", "text"):
        return replace(Request.of(texts[0]), follow_ups=tuple(texts[1:]))
    if len(texts) > 1:
        lost.append("the prompts after the first in its list")
    return replace(Request.of(texts[0]), raw=True)


def _continues(fields: Fields, budget: Budget) -> bool:
    """Whether a request asks for its last message to be continued."""
    return bool(take_template_args(dict(fields), budget).get("continue_final_message"))


def _check_user_message(request: Request, lost: list[str]) -> None:
    """Refuse a request that gives the model nothing to answer."""
    if request.text.strip():
        return
    if all(message.role != "user" for message in request.messages):
        raise NoRequest("has no user message")
    if parts := [name for name in lost if name.startswith("a content part")]:
        raise NoRequest(f"has no text in its last user message, and {parts[-1]} cannot be read")
    raise NoRequest("has no text in its last user message")


def _without_last_answer(request: Request) -> Request:
    """The request before a chat's closing assistant turns, with the first of those logged."""
    end = len(request.messages)
    while end and request.messages[end - 1].role == "assistant":
        end -= 1
    return replace(request, messages=request.messages[:end], logged=request.answer_at(end))
