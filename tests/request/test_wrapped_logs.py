"""Saved streams, the logs of LiteLLM and Langfuse, and rows of token ids."""

import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dflash2 import UserError
from tests.request import agent_requests as agents
from tests.request.agent_requests import ASKED, text
from tests.request.test_agent_apis import ANTHROPIC, FUNCTION, check_read_or_refused, damaged
from tests.request.test_logs_as_prompts import of, said, sample
from tracing.request import budget
from tracing.request.entries import entry_request
from tracing.request.options import resolve
from tracing.request.prompt_files import parse_prompts
from tracing.runs.sameness import log_mark, prompt_set_mark

CHAT = {"model": "m", "messages": [ASKED]}
HELLO = {"role": "assistant", "content": "Hello"}
COMPLETION = {"object": "chat.completion", "choices": [{"message": HELLO, "finish_reason": "stop"}]}
ARGUMENTS = ('{"path":', '"é.t', 'xt"}')


def chunk(delta, **more):
    return {"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": delta} | more]}


def block_delta(index, kind, **fields):
    return {"type": "content_block_delta", "index": index, "delta": {"type": kind} | fields}


def block_start(index, block):
    return {"type": "content_block_start", "index": index, "content_block": block}


def item_event(kind, index, **fields):
    return {"type": f"response.{kind}", "output_index": index} | fields


# Each thinks "Hm.", says "One two" and makes one call. The last two events end it.
STREAMS = {
    "chat": [
        chunk({"role": "assistant", "content": ""}),
        chunk({"reasoning_content": "Hm."}),
        chunk({"content": "One"}),
        chunk({"content": " two"}),
        chunk({"tool_calls": [{"index": 0, "id": "c1", "function": {"name": "read"}}]}),
        *(chunk({"tool_calls": [{"index": 0, "function": {"arguments": x}}]}) for x in ARGUMENTS),
        chunk({}, finish_reason="tool_calls"),
        {"choices": [], "usage": {"prompt_tokens": 5, "completion_tokens": 8}},
    ],
    "messages": [
        {"type": "message_start", "message": {"usage": {"input_tokens": 5, "output_tokens": 1}}},
        block_start(0, {"type": "thinking", "thinking": ""}),
        block_delta(0, "thinking_delta", thinking="Hm."),
        block_delta(0, "signature_delta", signature="s"),
        {"type": "ping"},
        block_start(1, text("")),
        block_delta(1, "text_delta", text="One"),
        block_delta(1, "text_delta", text=" two"),
        block_start(2, {"type": "tool_use", "id": "c1", "name": "read", "input": {}}),
        *(block_delta(2, "input_json_delta", partial_json=x) for x in ARGUMENTS),
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use"},
            "usage": {"output_tokens": 8},
        },
        {"type": "message_stop"},
    ],
    "responses": [
        {"type": "response.created", "response": {"status": "in_progress", "output": []}},
        item_event("reasoning_text.delta", 0, delta="Hm."),
        item_event("output_text.delta", 1, delta="One"),
        item_event("output_text.delta", 1, delta=" two"),
        item_event("output_text.done", 1, text="One two"),
        item_event("output_item.added", 2, item=agents.call(1, arguments="")),
        *(item_event("function_call_arguments.delta", 2, delta=x) for x in ARGUMENTS),
        item_event("output_item.done", 2, item=agents.call(1)),
        {
            "type": "response.completed",
            "response": {
                "status": "completed",
                "output": [agents.reasoning("Hm."), agents.said("One two"), agents.call(1)],
                "usage": {"input_tokens": 5, "output_tokens": 8},
            },
        },
    ],
}


def sse(events):
    lines = [": keep-alive", ""]
    for event in events:
        lines += [f"event: {event['type']}"] if "type" in event else []
        lines += [f"data: {json.dumps(event)}", ""]
    return "\r\n".join([*lines, "data: [DONE]"])


def log_of(response):
    return json.dumps({"request": CHAT, "response": response})


SAVED = {
    "a text": lambda events: log_of(sse(events)),
    "a list": log_of,
    "a list as JSON text": lambda events: log_of(json.dumps(events)),
    "a list of lines": lambda events: log_of(sse(events).splitlines()),
    "a list of JSON texts": lambda events: log_of(list(map(json.dumps, events))),
    "JSON lines in a text": lambda events: log_of("\n".join(map(json.dumps, events))),
    "events with data": lambda events: log_of([{"event": "e", "data": x} for x in events]),
    "an HTTP body": lambda events: log_of({"status_code": 200, "body": sse(events)}),
    "another key": lambda events: json.dumps({"request": CHAT, "chunks": events}),
    "under its request": lambda events: json.dumps(CHAT, indent=1) + "\n" + sse(events),
    "a line each": lambda events: "\n".join(map(json.dumps, [CHAT, *events])),
}


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("api", STREAMS)
def test_a_saved_stream_is_one_answer(api, form):
    (request,) = parse_prompts(SAVED[form](STREAMS[api]).encode(), "x.txt").answered()
    logged = request.logged
    assert (logged.message.reasoning_content, logged.message.content) == ("Hm.", "One two")
    assert [call["function"]["arguments"] for call in logged.message.tool_calls] == [
        {"path": "é.txt"}
    ]
    assert (logged.record.prompt_tokens, logged.record.output_tokens) == (5, 8)
    assert logged.finish_reason == "stop" and not request.notices and not request.not_honoured


@pytest.mark.parametrize("api", STREAMS)
def test_a_stream_that_breaks_off_says_so(api):
    stream = sse(STREAMS[api][:-2]).removesuffix("data: [DONE]").rstrip()[:-9]
    request = entry_request({"request": CHAT, "response": stream})
    assert request.logged.cut_arguments == '{"path":"é.t' and "breaks off" in request.notices[0]
    assert request.logged.record.output_tokens is None and not request.not_honoured


@pytest.mark.parametrize("api", STREAMS)
def test_streams_that_are_not_one_requests_answer_are_refused(api):
    with pytest.raises(UserError, match="a stream of several answers"):
        of({"request": CHAT, "response": STREAMS[api] * 2}).to_replay(print)
    with pytest.raises(UserError, match="without the request that it answers"):
        parse_prompts(sse(STREAMS[api]).encode(), "x.txt")
    with pytest.raises(UserError, match="without the request that it answers"):
        of(*STREAMS[api])


def test_answers_on_lines_of_their_own_are_joined_only_if_they_take_turns():
    assert len(of(CHAT, COMPLETION, CHAT, COMPLETION).answered()) == 2
    side_by_side = of(CHAT, CHAT, COMPLETION, COMPLETION)
    assert not side_by_side.answered() and "a server's answer" in side_by_side.notices[0]


def test_lines_that_hold_choices_are_no_stream():
    for row in ({"request": CHAT, "response": COMPLETION}, {"prompt": "a", "choices": ["b"]}):
        assert len(of(row, row).requests) == 2


def litellm(**fields):
    row = {"id": "1", "call_type": "acompletion", "model": "m", "response_cost": 0.1}
    return row | {"requester_ip_address": "10.0.0.1", "response": COMPLETION} | fields


def langfuse(**fields):
    row = {"id": "1", "traceId": "t", "type": "GENERATION", "startTime": "2026", "model": "m"}
    return row | {"input": [ASKED], "output": HELLO} | fields


OPTIONS = {"temperature": 0.5, "max_tokens": 9}
SYSTEM = {"role": "system", "content": "Be brief."}
WHOLE = CHAT | OPTIONS | {"messages": [SYSTEM, ASKED], "tools": [FUNCTION]}
AS_RESPONSES = {"type": "function"} | FUNCTION["function"]
AS_MESSAGES = {"name": "read", "input_schema": agents.SCHEMA}
WRAPPED = {
    "LiteLLM's payload": litellm(
        messages=[SYSTEM, ASKED], model_parameters=OPTIONS | {"tools": [FUNCTION], "extra_body": {}}
    ),
    "LiteLLM's spend log": litellm(
        messages="{}",
        response=json.dumps(COMPLETION),
        proxy_server_request=json.dumps(WHOLE | {"metadata": {"user_api_key": "hash"}}),
    ),
    "LiteLLM's payload of Messages": litellm(
        call_type="anthropic_messages",
        messages=[SYSTEM | {"content": [text("Be brief.")]}, ASKED],
        model_parameters=OPTIONS | {"system": "Be brief.", "tools": [AS_MESSAGES]},
    ),
    "LiteLLM's payload of Responses": litellm(
        call_type="aresponses",
        messages="Hi",
        model_parameters=OPTIONS | {"instructions": "Be brief.", "tools": [AS_RESPONSES]},
    ),
    "Langfuse's API": langfuse(
        input={"messages": [SYSTEM, ASKED], "tools": [FUNCTION]},
        modelParameters={"temperature": "0.5", "max_tokens": "9", "extra_body": "{}"},
    ),
    "Langfuse of Responses": langfuse(
        input={"input": [SYSTEM, ASKED], "tools": [AS_RESPONSES]},
        output=json.dumps(agents.said("Hello", id="m")),
        modelParameters={"temperature": 0.5, "max_tokens": "Infinity", "max_output_tokens": 9},
    ),
    "Langfuse of Messages": langfuse(
        input=ANTHROPIC | {"tools": [AS_MESSAGES]}, output=[text("Hello")], modelParameters=OPTIONS
    ),
    "Langfuse of LangChain": langfuse(
        input=[SYSTEM, ASKED, {"role": "tool", "content": FUNCTION}], modelParameters=OPTIONS
    ),
}


@pytest.mark.parametrize("name", WRAPPED)
def test_a_wrapped_request_is_the_request(name):
    row = WRAPPED[name]
    cells = {key: x if isinstance(x, str) else json.dumps(x) for key, x in row.items()}
    table = pd.DataFrame([cells]).to_csv(index=False).encode()
    expected = entry_request(WHOLE)
    for file in (of(row), of({"data": [row]}, name="x.json"), parse_prompts(table, "x.csv")):
        (request,) = file.answered()
        for part in ("messages", "tools", "options", "not_honoured", "notices"):
            assert getattr(request, part) == getattr(expected, part)
        assert request.logged.message.content == "Hello"
        assert request.written.body["temperature"] == 0.5
        assert request.tags.keys() <= {"id", "traceid", "model"}


def test_the_langfuse_sample_has_its_json_texts_read():
    (request,) = sample("langfuse-export.jsonl").answered()
    assert request.text.startswith("A baker") and request.logged.message.content.startswith("To ")
    assert request.options == {"temperature": 0, "max_new_tokens": 64}
    assert (request.logged.record.prompt_tokens, request.logged.finish_reason) == (54, "length")


def test_only_the_generations_of_a_langfuse_trace_are_requests():
    observations = [langfuse(type="SPAN", input="a tool's input"), langfuse()]
    file = of({"trace": {"id": "t"}, "observations": observations}, name="x.json")
    assert [said(request) for request in file.requests] == [[("user", "Hi")]]
    assert "is a Langfuse span" in file.notices[0]


def test_an_answer_that_a_model_wrote_as_json_stays_text():
    for answer in ('{"role": "doctor", "content": "a"}', '{"choices": ["a"]}', '[{"type": "a"}]'):
        assert entry_request(langfuse(output=answer)).logged.message.content == answer


@pytest.mark.parametrize(
    ("row", "words"),
    [
        (litellm(messages=[ASKED | {"content": "redacted-by-litellm"}]), "redacted"),
        (litellm(messages=[ASKED | {"content": "a... (litellm_truncated skipped 9"}]), "cut"),
        (litellm(messages={}), "store_prompts_in_spend_logs"),
        (litellm(call_type="aembedding", messages=[ASKED]), "of type aembedding"),
        (langfuse(input=json.dumps([ASKED])[:-5]), "cut short"),
        ({"prompt": str([ASKED])}, "Python's notation"),
        (langfuse(input={"contents": [{"parts": []}]}), "Gemini"),
        ({"input_ids": [1, 2], "loss_mask": [0]}, "different lengths"),
        ({"input_ids": [1, 2], "loss_mask": [0, 0]}, "marks none"),
        ({"input_ids": [1, 2], "loss_mask": [1, 1]}, "none of its input_ids for a prompt"),
    ],
)
def test_a_record_that_lacks_its_request_says_why(row, words):
    with pytest.raises(UserError, match=words):
        of(row)


@pytest.mark.parametrize(
    "record",
    [
        json.dumps({"id": "chatcmpl-1"} | COMPLETION)[:-9],
        str(HELLO),
        "ModelResponse(id='1', choices=[])",
        json.dumps({"candidates": [{}], "usageMetadata": {}}),
        json.dumps({"error": {"message": "Too long."}}),
    ],
)
def test_the_text_of_a_record_is_never_replayed_as_the_answer(record):
    assert not of({"request": CHAT, "response": record}).answered()


def test_llama_cpps_own_response_is_read_as_text_and_as_a_stream():
    last = {"content": "", "stop": True, "stop_type": "limit", "tokens_predicted": 2}
    pieces = [{"content": x, "tokens": [7], "stop": False, "tokens_predicted": 1} for x in "ab"]
    for response in (json.dumps(last | {"content": "ab", "tokens": [7, 7]}), sse([*pieces, last])):
        logged = entry_request({"request": {"prompt": "Once"}, "response": response}).logged
        assert (logged.message.content, logged.token_ids) == ("ab", [7, 7])
        assert (logged.finish_reason, logged.record.output_tokens) == ("length", 2)


ROW = {"input_ids": [1, 2, 3, 4, 5, 6, 0], "loss_mask": [0, 0, 1, 0, 1, 1, 0]}


@pytest.mark.parametrize(
    "row",
    [
        ROW,
        {key: json.dumps(value) for key, value in ROW.items()},
        {key: [[9, *value]] for key, value in ROW.items()} | {"attention_mask": [[0] + [1] * 7]}
        | {"loss_mask": [[0, *ROW["loss_mask"]]]},
        {"input_ids": ROW["input_ids"], "labels": [-100, -100, 3, -100, 5, 6, -100]},
    ],
)  # fmt: skip
def test_each_masked_span_is_an_answer_to_the_ids_before_it(row):
    turns = [(request.tokens.ids, request.logged.token_ids) for request in of(row).answered()]
    assert turns == [([1, 2], [3]), ([1, 2, 3, 4], [5, 6])]


def test_rows_of_other_ids_have_other_folders():
    def marks(ids):
        requests = of({"input_ids": ids, "loss_mask": [0, 1]}).requests
        return prompt_set_mark(requests, resolve({})), log_mark(requests, resolve({}))

    first, other_prompt, other_answer = map(marks, ([1, 2], [3, 2], [1, 3]))
    assert first[0] != other_prompt[0] and first[1] != other_answer[1]


def test_a_row_with_its_conversation_keeps_it_and_replays_its_ids():
    row = {"input_ids": [1, 2, 3], "loss_mask": [0, 0, 1], "messages": [ASKED, HELLO]}
    (request,) = of(row).answered()
    assert (request.text, request.logged.prompt_ids, request.logged.token_ids) == (
        "Hi",
        [1, 2],
        [3],
    )


@pytest.mark.parametrize(
    "response",
    [
        {"choices": [{"message": HELLO, "response_token_ids": [7, 8], "prompt_token_ids": [1]}]},
        {"choices": [{"message": HELLO}], "sglext": {"output_ids": [[7, 8]], "input_ids": [1]}},
        {"text": "Hello", "output_ids": [7, 8], "prompt_token_ids": [1], "meta_info": {}},
    ],
)
def test_sglangs_token_ids_are_read(response):
    logged = entry_request({"request": CHAT, "response": response}).logged
    assert (logged.prompt_ids, logged.token_ids) == ([1], [7, 8])


MANY = 20_000


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (langfuse(input=json.dumps([ASKED | {"a": [[]] * MANY}])), "that its texts hold"),
        (langfuse(modelParameters=json.dumps({"a": [[]] * MANY})), "that its texts hold"),
        (litellm(proxy_server_request=json.dumps({"a": [[]] * MANY})), "that its texts hold"),
        ({"request": CHAT, "response": sse([chunk({}) for _ in range(3000)])}, "its texts hold"),
        ({"input_ids": [1] * 2000, "loss_mask": [0, 1] * 1000}, "all the ids before it"),
        (
            {
                "model": "m",
                "input": "Hi",
                "tools": [{"type": "namespace", "name": "n" * MANY, "tools": [{"name": "f"}] * 99}],
            },
            "the number of its tools",
        ),
    ],
)
def test_what_unwrapping_builds_is_paid_for(row, cause, monkeypatch):
    monkeypatch.setattr(budget, "MAX_READ_BYTES", 1 << 20)
    with pytest.raises(budget.TooLarge, match=cause):
        of(row)


ROWS = [*WRAPPED.values(), ROW, *({"request": CHAT, "response": x} for x in STREAMS.values())]


@given(st.sampled_from(ROWS), st.data())
def test_a_damaged_record_is_read_or_refused(row, data):
    check_read_or_refused(damaged(data, row))
