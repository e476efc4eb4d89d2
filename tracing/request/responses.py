"""A logged response, whole or streamed: of the four APIs, or of SGLang's or llama.cpp's own."""

import re
from dataclasses import replace
from typing import Any

from tracing.counters.responses import body_of, logged_of
from tracing.format.trace import Logged, Message
from tracing.request import messages_api, responses_api
from tracing.request.budget import Budget
from tracing.request.messages import is_message, message_from
from tracing.request.request import LoggedAnswer
from tracing.request.streams import BrokenStream, is_event, is_stream, whole_response
from tracing.request.values import (
    Fields,
    as_object,
    as_text,
    objects_in,
    token_ids,
    type_of,
    unpacked,
)

NO_ANSWER = LoggedAnswer(Message(role="assistant", content=""), from_response=True)
# A trace's finish reason, by the engines' words for it.
_ENDINGS = {
    "length": "length",
    "limit": "length",
    "stop": "stop",
    "tool_calls": "stop",
    "eos": "stop",
    "word": "stop",
}
# Fields that only a server's response has together, in the APIs that are read and in others.
_SERVERS_FIELDS = (
    {"status_code"},
    {"meta_info"},
    {"content", "tokens_predicted"},
    {"candidates", "usageMetadata"},
    {"output", "stopReason"},
    {"model", "done"},
)
# How the text of a response begins, if it is cut short or in Python's notation.
_RECORD_START = re.compile(
    r"""\s*((ChatCompletion|ModelResponse|Message|Response)\(id=|"""
    r"""\{\s*["'](id["']: ?["'](chatcmpl-|cmpl-|msg_|resp_)|role["']: ?["']assistant["']))"""
)
_KEYS_NAMED = 4  # of a response in an unknown form


def is_response(value: Any) -> bool:
    """Whether a value is a whole response of one of the four APIs."""
    body = as_object(value)
    if any("message" in choice for choice in objects_in(body.get("choices"))):
        return "object" in body or "usage" in body or "id" in body
    if body.get("object") == "text_completion":
        return "choices" in body
    is_a_message = type_of(body) == "message" and "stop_reason" in body
    if is_a_message and messages_api.is_response(body):
        return True
    return body.get("object") == "response" and responses_api.is_response(body)


def response_in(value: Any, budget: Budget) -> Any:
    """A logged response out of its JSON text and its wrapper of status and body.

    A model's own answer may be JSON too, and that stays text.
    """
    inner = unpacked(value, budget)
    if isinstance(value, str) and not _is_logged_json(inner):
        return value
    wrapper = as_object(inner)
    if isinstance(wrapper.get("body"), str | list):
        body = unpacked(wrapper["body"], budget)
        return body if isinstance(body, dict) or is_stream(body) else inner
    return body_of(wrapper) if wrapper else inner


def logged_answer(response: Any, lost: list[str], budget: Budget) -> LoggedAnswer | None:
    """The answer in a response; None for an error, or for a form that is not read."""
    answer, _ = answer_and_body(response_in(response, budget), None, None, lost, budget)
    return None if answer is NO_ANSWER or answer.unread else answer


def answer_and_body(
    response: Any, limit: int | None, counts: Logged | None, lost: list[str], budget: Budget
) -> tuple[LoggedAnswer, Fields]:
    """The answer in a response, and the response in the form of a completion.

    `limit` is the request's own limit on tokens, and `counts` are those that the log has outside
    the response. A response that holds an error gives `NO_ANSWER`.
    """
    streamed = is_stream(response)
    if isinstance(response, str) and not streamed:
        if _RECORD_START.match(response):
            return replace(NO_ANSWER, unread="cut short or in Python's notation, and not JSON"), {}
        response = {"content": response}
    try:
        unstreamed = whole_response(response, budget) if streamed else response
    except BrokenStream as problem:
        return replace(NO_ANSWER, unread=str(problem)), {}
    body = as_completion(unstreamed, lost, budget)
    choices = objects_in(body.get("choices"))
    choice = choices[0] if choices else body
    text = choice.get("text", choice.get("content"))
    if isinstance(choice.get("message"), dict) and (choices or is_message(choice["message"])):
        message = choice["message"]
    elif isinstance(text, str):
        message = {"content": text}
    elif _answer_ids(body, choice):
        message = {}
    else:
        return _without_answer(unstreamed), body

    ending, matched = _ending(choice)
    record = logged_of(body)
    if counts and record == Logged():
        record = counts
    reason = _ENDINGS.get(str(ending))
    at_the_limit = limit is not None and (record.output_tokens or 0) >= limit
    message, cut_arguments = _without_cut_arguments(
        message, reason == "length" or at_the_limit or (streamed and ending is None), budget
    )
    # vLLM reports a call that it cut short as a finished one.
    if at_the_limit and (ending is None or cut_arguments is not None):
        reason = "length"
    ids = _answer_ids(body, choice)
    if ids and "output_ids" in choice and record.output_tokens:
        ids = ids[-record.output_tokens :]  # some versions of SGLang begin with the prompt's end
    answer = LoggedAnswer(
        message_from(message | {"role": "assistant"}, lost, budget),
        from_response=True,
        finish_reason=reason,
        stop_string=as_text(matched) or None,
        token_ids=ids,
        prompt_ids=_prompt_ids(body, choice),
        record=record,
        broke_off=streamed and ending is None,
        cut_arguments=cut_arguments,
    )
    return answer, body


def as_completion(response: Any, lost: list[str], budget: Budget) -> Fields:
    """A response, or the part of one that a log kept, in the form of a completion.

    An object in any other form is returned as it is.
    """
    if responses_api.are_items(response):
        response = {"output": response}
    elif messages_api.are_blocks(response):
        response = {"role": "assistant", "content": response}
    elif isinstance(response, list) and len(response) == 1:
        response = response[0]
    body = as_object(response)
    if "choices" in body and not is_message(body):
        return body
    is_anthropic = messages_api.is_response(body) and not body.get("tool_calls")
    if is_anthropic:
        return messages_api.as_completion(body, lost, budget)
    if responses_api.is_response(body):
        return responses_api.as_completion(body, lost, budget)
    if responses_api.are_items([body]):
        return responses_api.as_completion({"output": [body]}, lost, budget)
    if is_message(body):
        return {"choices": [{"message": body}]}
    return body


def _is_logged_json(value: Any) -> bool:
    """Whether some JSON is a log's record of an answer, and not the text that a model wrote."""
    if isinstance(value, list):
        is_one_message = len(value) == 1 and _is_logged_json(as_object(value[0]))
        is_output = responses_api.are_items(value) or messages_api.are_blocks(value)
        return is_one_message or is_output or is_stream(value)
    body = as_object(value)
    if any(fields <= body.keys() for fields in _SERVERS_FIELDS) or objects_in(body.get("choices")):
        return True
    if body.keys() <= {"error", "type"} and "message" in as_object(body.get("error")):
        return True
    is_an_answer = body.get("role") == "assistant" and is_message(body)
    is_an_item = "id" in body and responses_api.are_items([body])
    return is_an_answer or is_an_item or is_response(body) or is_event(body)


def _without_answer(response: Any) -> LoggedAnswer:
    """What stands for a response in which no answer was found: why, unless it is an error."""
    body = as_object(response)
    failed = body.get("error") or "error" in (body.get("object"), body.get("type"))
    if not response or failed or body.get("choices") == []:
        return NO_ANSWER
    if not body:
        return replace(NO_ANSWER, unread="in a form that is not read")
    keys = ", ".join(str(key)[:40] for key in list(body)[:_KEYS_NAMED])
    return replace(NO_ANSWER, unread=f"in a form that is not read, with the fields {keys}")


def _without_cut_arguments(
    message: Fields, may_be_cut: bool, budget: Budget
) -> tuple[Fields, str | None]:
    """The message without its last call's arguments if those are cut short, and their text."""
    calls = objects_in(message.get("tool_calls"))
    if not may_be_cut or not calls:
        return message, None
    function = as_object(calls[-1].get("function"))
    arguments = function.get("arguments")
    if not isinstance(arguments, str) or isinstance(unpacked(arguments, budget), dict):
        return message, None
    emptied: Fields = calls[-1] | {"function": function | {"arguments": {}}}
    return message | {"tool_calls": [*calls[:-1], emptied]}, arguments


def _ending(choice: Fields) -> tuple[Any, Any]:
    """Why an answer ended, and the stop string or token that matched."""
    finish = as_object(choice.get("meta_info")).get("finish_reason")
    if isinstance(finish, dict):
        return finish.get("type"), finish.get("matched")
    reason = choice.get("finish_reason", choice.get("stop_type"))
    for key in ("stop_reason", "matched_stop", "stopping_word"):
        if choice.get(key):
            return reason, choice[key]
    return reason, None


def _answer_ids(body: Fields, choice: Fields) -> list[int] | None:
    """The answer's token ids, under any engine's name for them."""
    for key in ("token_ids", "response_token_ids", "output_ids", "tokens"):
        if ids := token_ids(choice.get(key)):
            return ids
    by_choice = as_object(body.get("sglext")).get("output_ids")
    return token_ids(by_choice[0]) if isinstance(by_choice, list) and by_choice else None


def _prompt_ids(body: Fields, choice: Fields) -> list[int] | None:
    ids = body.get("prompt_token_ids") or choice.get("prompt_token_ids")
    return token_ids(ids or as_object(body.get("sglext")).get("input_ids"))
