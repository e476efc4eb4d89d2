"""Joining answers to their requests, where a file has them as entries of their own."""

from typing import Any

from tracing.request.names import BODY_KEYS, PROMPT_KEYS, RESPONSE_KEYS
from tracing.request.responses import is_response
from tracing.request.streams import is_event, is_stream
from tracing.request.values import as_object, type_of

Entries = list[tuple[str, Any]]  # where an entry stands, and the entry
_LATER_EVENTS = ("ping", "content_block_stop", "message_delta", "message_stop")


def with_answers_joined(entries: Entries) -> Entries:
    """The entries, with each answer moved into its request's. One that has none stays as it is."""
    return _joined_by_order(_joined_by_id(entries))


def is_answer(entry: Any) -> bool:
    """Whether an entry is a response or a part of a stream, with no request."""
    fields = as_object(entry)
    has_a_prompt = any(isinstance(fields.get(key), str | list) for key in PROMPT_KEYS)
    if has_a_prompt and not type_of(fields).startswith("response."):  # an event may have a `text`
        return False
    is_later_event = type_of(fields) in _LATER_EVENTS
    return is_response(entry) or is_event(entry) or is_later_event or is_stream(entry)


def _joined_by_id(entries: Entries) -> Entries:
    """Move each output of a batch, OpenAI's or Anthropic's, into the earlier input with its id."""
    unanswered: dict[str, dict[str, Any]] = {}
    kept = []
    for where, entry in entries:
        if isinstance(entry, dict) and "custom_id" in entry:
            custom_id = str(entry["custom_id"])
            if entry.keys() & {"body", "params"}:
                unanswered[custom_id] = entry
            elif custom_id in unanswered and entry.keys() & {"response", "result"}:
                message = as_object(entry.get("result")).get("message", {})
                unanswered.pop(custom_id)["response"] = entry.get("response", message)
                continue
        kept.append((where, entry))
    return kept


def _joined_by_order(entries: Entries) -> Entries:
    """Move each answer into the request before it, if requests and answers take turns.

    Otherwise requests ran side by side, and the order does not tell whose an answer is.
    """
    pairs: list[tuple[str, dict[str, Any], list[Any]]] = []
    for where, entry in entries:
        if pairs and is_answer(entry):
            pairs[-1][2].append(entry)
        elif _awaits_answer(entry) and (not pairs or pairs[-1][2]):
            pairs.append((where, entry, []))
        else:
            return entries
    joined = []
    for where, request, answer in pairs:
        if len(answer) > 1 and not any(map(is_event, answer)):
            return entries
        if not answer:
            joined.append((where, request))
            continue
        is_whole = is_response(answer[0]) or is_stream(answer[0])
        envelope = request if request.keys() & set(BODY_KEYS) else {"request": request}
        response = answer[0] if len(answer) == 1 and is_whole else answer
        joined.append((where, envelope | {"response": response}))
    return joined


def _awaits_answer(entry: Any) -> bool:
    is_object = isinstance(entry, dict)
    return is_object and not is_answer(entry) and entry.keys().isdisjoint(RESPONSE_KEYS)
