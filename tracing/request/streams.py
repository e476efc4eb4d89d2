"""A saved stream, put together into the response that the same request would get unstreamed."""

import re
from collections import defaultdict
from typing import Any

from pydantic_core import from_json

from tracing.request.budget import Budget
from tracing.request.values import Fields, as_object, as_text, objects_in, type_of, unpacked

# How a text of server-sent events begins, after any comments.
_SSE_START = re.compile(r"\s*(?::[^\n]*\n\s*){0,50}(?:(?:event|id): ?\S+\s*){0,2}data: ?\{")
_FIRST_EVENT = re.compile(r'(event: \S+\s+)?data: ?\{|\{.*"(choices"|message_start"|response\.\w)')
_FIRST_LINES = 8  # of a list, one of which has a stream's first event
_FIRST_CHARACTERS = 100_000  # of a text, which hold its first event
_DATA_LINE = re.compile(r"^(?:data:|(?=\{))(.*)", re.M)
_MESSAGES_EVENTS = ("message_start", "content_block_start", "content_block_delta")
_CHAT_TEXTS = ("content", "reasoning", "reasoning_content")
# By the kind of a Messages delta: the field that it has, and the block's field that it adds to.
_BLOCK_DELTAS = {
    "text_delta": ("text", "text"),
    "thinking_delta": ("thinking", "thinking"),
    "input_json_delta": ("partial_json", "input"),
}
# By the kind of a Responses delta: the type of its item, and the item's field that it adds to.
_ITEM_DELTAS = {
    "response.output_text.delta": ("message", "content"),
    "response.reasoning_text.delta": ("reasoning", "content"),
    "response.function_call_arguments.delta": ("function_call", "arguments"),
}
_LAST_RESPONSES_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class BrokenStream(Exception):
    """A stream does not make one answer. The message is worded to follow "is"."""


def is_event(value: Any) -> bool:
    """Whether a value is an event of a stream in one of the APIs."""
    event = as_object(value)
    return _is_chunk(event) or _is_messages_event(event) or _is_responses_event(event)


def is_sse(text: str) -> bool:
    """Whether a text is of server-sent events."""
    return bool(_SSE_START.match(text))


def is_stream(value: Any) -> bool:
    """Whether a value is a list of events, or their lines in a list or a text."""
    if isinstance(value, str):
        return is_sse(value) or _is_json_lines(value)
    if not isinstance(value, list) or not value:
        return False
    if all(isinstance(line, str) for line in value):
        return any(map(_FIRST_EVENT.match, value[:_FIRST_LINES]))
    return any(is_event(item) or is_event(item.get("data")) for item in objects_in(value))


def whole_response(stream: Any, budget: Budget) -> Fields:
    """The response that a stream adds up to. If it breaks off, the answer has no ending."""
    events = _events(stream, budget)
    if any(map(_is_messages_event, events)):
        return _message(events)
    if any(map(_is_responses_event, events)):
        return _response(events)
    if any(map(_is_chunk, events)):
        return _completion(events)
    if any(map(_is_llama_cpp_event, events)):
        return _completion(list(map(_as_chunk, events)))
    if events and events[-1].get("error"):
        return events[-1]
    raise BrokenStream("a stream of an API that is not read")


def _is_json_lines(text: str) -> bool:
    """Whether a text has an event on its first line, and more JSON under it."""
    first_line, _, rest = text[:_FIRST_CHARACTERS].partition("\n")
    if not first_line.startswith("{") or not rest.lstrip().startswith("{"):
        return False
    try:
        return is_event(from_json(first_line))
    except ValueError:
        return False


def _is_llama_cpp_event(event: Fields) -> bool:
    return isinstance(event.get("stop"), bool) and {"content", "tokens_predicted"} <= event.keys()


def _as_chunk(event: Fields) -> Fields:
    """An event of llama.cpp's own API, as a chunk of a completion."""
    piece = {
        "text": event.get("content"),
        "token_ids": event.get("tokens"),
        "finish_reason": event.get("stop_type"),
        "stopping_word": event.get("stopping_word"),
    }
    return event | {"choices": [piece]}


def _is_chunk(event: Fields) -> bool:
    choices = event.get("choices")
    if event.get("object") == "chat.completion.chunk" or (choices == [] and "usage" in event):
        return isinstance(choices, list)
    pieces = objects_in(choices)
    return any("delta" in piece or {"text", "index"} <= piece.keys() for piece in pieces)


def _is_messages_event(event: Fields) -> bool:
    return type_of(event) in _MESSAGES_EVENTS and bool(event.keys() & {"message", "index"})


def _is_responses_event(event: Fields) -> bool:
    has_its_fields = event.keys() & {"response", "item", "delta", "output_index"}
    return type_of(event).startswith("response.") and bool(has_its_fields)


def _events(stream: Any, budget: Budget) -> list[Fields]:
    """A stream's events as objects. Only the last may be cut short."""
    if isinstance(stream, list) and not objects_in(stream):
        stream = "\n".join(map(as_text, stream))
    if isinstance(stream, list):
        return [as_object(item.get("data")) or item for item in objects_in(stream)]
    events = []
    was_cut = False
    for match in _DATA_LINE.finditer(stream):
        data = match[1].strip()
        if data in ("", "[DONE]"):
            continue
        if was_cut:
            raise BrokenStream("a stream with an event that is not valid JSON")
        event = unpacked(data, budget)
        if isinstance(event, dict):
            events.append(event)
        else:
            was_cut = True
    return events


def _set_fields(value: Any) -> Fields:
    """An object's fields that are not null."""
    return {key: item for key, item in as_object(value).items() if item is not None}


def _completion(chunks: list[Fields]) -> Fields:
    """The chat or text completion of some chunks. Counts are running totals, so the last holds."""
    response: Fields = {}
    first_choices = []
    other_choices = False
    for chunk in chunks:
        response |= _set_fields(chunk)
        for choice in objects_in(chunk.get("choices")):
            if choice.get("index"):
                other_choices = True
            else:
                first_choices.append(choice)
    choices = [_choice(first_choices)]
    if other_choices:
        choices.append({})  # the counts are then not the first one's alone
    return response | {"choices": choices}


def _choice(pieces: list[Fields]) -> Fields:
    """One choice, from its piece in each chunk."""
    choice: Fields = {}
    texts: dict[str, list[str]] = defaultdict(list)
    ids = []
    call_pieces = []
    for piece in pieces:
        delta = as_object(piece.get("delta")) or {"content": piece.get("text")}
        if choice.get("finish_reason") and any(delta.get(key) for key in _CHAT_TEXTS):
            raise BrokenStream("a stream of several answers")
        for key in _CHAT_TEXTS:
            if text := as_text(delta.get(key)):
                texts[key].append(text)
        call_pieces += objects_in(delta.get("tool_calls"))
        if isinstance(piece.get("token_ids"), list):
            ids += piece["token_ids"]
        choice |= _set_fields(piece)
    message: Fields = {key: "".join(parts) for key, parts in texts.items()}
    return choice | {"message": message | {"tool_calls": _calls(call_pieces)}, "token_ids": ids}


def _calls(pieces: list[Fields]) -> list[Fields]:
    """The tool calls whose pieces these are. With no index, a name begins another call."""
    by_call: dict[str, list[Fields]] = defaultdict(list)
    place = ""
    for piece in pieces:
        if piece.get("index") is not None:
            place = str(piece["index"])
        elif as_object(piece.get("function")).get("name"):
            place = f"after {len(by_call)}"
        by_call[place].append(piece)
    calls = []
    for parts in by_call.values():
        functions = [as_object(part.get("function")) for part in parts]
        name = next((function["name"] for function in functions if function.get("name")), None)
        arguments = "".join(as_text(function.get("arguments")) for function in functions)
        calls.append({"id": parts[0].get("id"), "function": {"name": name, "arguments": arguments}})
    return calls


def _message(events: list[Fields]) -> Fields:
    """The Messages response of some events. A tool's input stays JSON text, which may be cut."""
    if sum(type_of(event) == "message_start" for event in events) > 1:
        raise BrokenStream("a stream of several answers")
    response: Fields = {}
    usage: Fields = {}
    blocks: dict[str, Fields] = defaultdict(dict)
    additions: dict[tuple[str, str], list[str]] = defaultdict(list)
    for event in events:
        kind = type_of(event)
        place = str(event.get("index"))
        delta = as_object(event.get("delta"))
        if kind == "message_start":
            response |= as_object(event.get("message"))
            usage = _set_fields(response.get("usage"))
            usage.pop("output_tokens", None)  # it is only the count so far
        elif kind == "content_block_start":
            blocks[place] = dict(as_object(event.get("content_block")))
        elif kind == "content_block_delta" and type_of(delta) in _BLOCK_DELTAS:
            if place not in blocks:
                raise BrokenStream("a stream whose beginning is missing")
            source, field = _BLOCK_DELTAS[type_of(delta)]
            additions[place, field].append(as_text(delta.get(source)))
        elif kind == "message_delta":
            response |= delta
            usage |= {key: count for key, count in as_object(event.get("usage")).items() if count}
    for (place, field), texts in additions.items():
        blocks[place][field] = as_text(blocks[place].get(field)) + "".join(texts)
    ending = {"stop_reason": response.get("stop_reason"), "usage": usage}
    return response | ending | {"role": "assistant", "content": list(blocks.values())}


def _response(events: list[Fields]) -> Fields:
    """The Responses response of some events: the last event's own, or else what came so far."""
    if sum(type_of(event) == "response.created" for event in events) > 1:
        raise BrokenStream("a stream of several answers")
    response: Fields = {}
    items: dict[str, Fields] = {}
    additions: dict[tuple[str, str], list[str]] = defaultdict(list)
    for event in events:
        kind = type_of(event)
        place = str(event.get("output_index", 0))
        if kind in _LAST_RESPONSES_EVENTS:
            response = as_object(event.get("response"))
        elif kind in ("response.output_item.added", "response.output_item.done"):
            items[place] = dict(as_object(event.get("item")))
        elif kind in _ITEM_DELTAS:
            item_type, field = _ITEM_DELTAS[kind]
            items.setdefault(place, {"type": item_type, "role": "assistant"})
            additions[place, field].append(as_text(event.get("delta")))
    for (place, field), texts in additions.items():
        items[place][field] = "".join(texts)
    output = objects_in(response.get("output")) or list(items.values())
    return response | {"object": "response", "output": output}
