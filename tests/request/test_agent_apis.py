"""Anthropic's Messages and OpenAI's Responses are read whole, and other shapes are named."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dflash2 import UserError
from tests.request import agent_requests as agents
from tests.request.agent_requests import ASKED, MESSAGES, RESPONSES, text
from tests.request.test_logs_as_prompts import of, said, sample
from tracing.request.entries import entry_request
from tracing.request.prompt_files import parse_prompts

ANTHROPIC = {"model": "m", "max_tokens": 9, "system": "Be brief.", "messages": [ASKED]}
OPENAI = {"model": "m", "input": "Hi"}
FUNCTION = {"type": "function", "function": {"name": "read", "parameters": agents.SCHEMA}}


def test_the_messages_sample_has_its_system_prompt_schema_thinking_call_and_result():
    (request,) = sample("anthropic.jsonl").requests
    assert said(request) == [
        ("system", "You are a stock clerk. Answer in one line."),
        ("user", "How many bolts does stock.txt list?"),
        ("assistant", "Opening it."),
        ("tool", "bolts: 42"),
    ]
    answer, result = request.messages[2:]
    assert answer.reasoning_content == "I should open the file first."
    assert answer.tool_calls[0]["function"]["arguments"] == {"path": "stock.txt"}
    assert answer.tool_calls[0]["id"] == result.tool_call_id == "tu_1"
    assert request.tools[0]["function"]["parameters"]["required"] == ["path"]
    assert request.options == {"stop": ("END",), "max_new_tokens": 48}
    assert not request.not_honoured and not request.notices


def test_the_responses_sample_has_its_system_prompt_and_limit():
    (request,) = sample("responses.jsonl").requests
    assert said(request)[0] == ("system", "Answer in French, in one line.")
    assert (request.options, request.tags) == ({"max_new_tokens": 48}, {"model": "demo"})


@pytest.mark.parametrize(
    ("route", "body"),
    [("/v1/messages", body) for body in MESSAGES.values()]
    + [("/v1/responses", body) for body in RESPONSES.values()],
)
def test_a_request_reads_alike_bare_as_a_document_and_in_a_log(route, body):
    bare = entry_request(body)
    assert (bare.written.route, bare.written.body, bare.not_honoured) == (route, body, ())
    assert parse_prompts(json.dumps(body, indent=2).encode(), "x.json").requests == [bare]
    http = {"method": "POST", "url": f"http://host{route}?beta=true", "body": json.dumps(body)}
    for row in ({"route": route, "request": body}, {"request": http}):
        assert entry_request(row) == bare and entry_request(row).written == bare.written


@pytest.mark.parametrize(
    ("row", "route"),
    [
        ({"model": "m", "messages": [ASKED], "max_tokens": 3}, "/v1/chat/completions"),
        (ANTHROPIC | {"seed": 1}, None),  # a chat, with a column for its system prompt
        ({"model": "m", "prompt": "Once", "max_tokens": 3}, "/v1/completions"),
        ({"messages": [ASKED]}, None),
        ({"model": "m", "input": "Hi", "category": "chat"}, None),
        ({"instruction": "Add.", "input": "1, 2", "output": "3"}, None),
        ({"input": [ASKED], "ideal": "Hello"}, None),
        ({"model": "m", "prompt": "Which?", "options": {"A": "x"}}, None),
        ({"model": "m", "prompt": "Sum it up.", "contents": "A text."}, None),
        ({"messages": [ASKED], "url": "https://forum.example/messages"}, None),
        ({"messages": [ASKED], "input_ids": [1, 2], "labels": [1, 2]}, None),
        ({"text": "Good or bad?", "input_ids": [1, 2], "labels": 1}, None),
        ({"question": "Which?", "choices": [{"text": "x", "index": 0}]}, None),
    ],
)
def test_one_key_makes_no_api(row, route):
    written = entry_request(row).written
    assert (written and written.route) == route


def test_what_was_written_has_no_response_and_no_sdks_wrapping():
    body = {"model": "m", "messages": [ASKED]}
    request = entry_request(body | {"extra_body": {"top_k": 3}, "response": "Hello"})
    assert request.written.body == body | {"top_k": 3}


@pytest.mark.parametrize(
    ("body", "named"),
    [
        (ANTHROPIC | {"tool_choice": {"type": "any"}}, "tool_choice"),
        (ANTHROPIC | {"thinking": {"type": "enabled", "budget_tokens": 9}}, "budget_tokens"),
        (ANTHROPIC | {"output_config": {"format": {"schema": {}}}}, "output_config.format"),
        (ANTHROPIC | {"tools": [{"type": "bash_20250124", "name": "bash"}]}, "bash_20250124"),
        (ANTHROPIC | {"context_management": {"edits": [1]}}, "context_management"),
        (
            ANTHROPIC | {"messages": [ASKED | {"content": [text("a"), {"type": "image"}]}]},
            "a content part of type image",
        ),
        (OPENAI | {"text": {"format": {"type": "json_object"}}}, "text.format"),
        (OPENAI | {"tools": [{"type": "custom", "name": "patch"}]}, "a tool of type custom"),
        (OPENAI | {"input": [ASKED, {"type": "web_search_call"}]}, "web_search_call"),
        (
            OPENAI | {"input": [ASKED, {"type": "reasoning", "encrypted_content": "x"}, ASKED]},
            "encrypted",
        ),
        ({"model": "m", "messages": [ASKED], "modalities": ["text", "audio"]}, "modalities"),
        (
            {
                "request": {"messages": [ASKED, {"role": "assistant", "content": "Well,"}]},
                "response": "yes",
            },
            "the assistant's message at the end",
        ),
    ],
)
def test_what_cannot_be_honoured_is_named(body, named):
    (name,) = entry_request(body).not_honoured
    assert named in name


def test_fields_that_change_no_answer_are_not_named():
    harmless = {"safety_identifier": "u", "prompt_cache_retention": "24h", "modalities": ["text"]}
    request = entry_request({"request": {"messages": [ASKED]} | harmless})
    assert not request.not_honoured and not request.notices and not request.tags


def test_thinking_is_switched_and_a_prefill_is_continued():
    prefill = [ASKED, {"role": "assistant", "content": "{"}]
    request = entry_request(ANTHROPIC | {"thinking": {"type": "disabled"}, "messages": prefill})
    assert request.template_args == {"enable_thinking": False, "continue_final_message": True}
    assert request.logged is None and "is continued" in request.notices[0]


@pytest.mark.parametrize(
    ("row", "name"),
    [
        ({"contents": [{"role": "user", "parts": [{"text": "Hi"}]}]}, "a Gemini request"),
        (
            {"messages": [ASKED | {"content": [{"text": "Hi"}]}], "inferenceConfig": {"topP": 1}},
            "Bedrock Converse",
        ),
        ({"messages": [ASKED | {"content": [{"toolResult": {"a": 1}}]}]}, "Bedrock Converse"),
        ({"modelId": "m", "input": {"inputBodyJson": {}}}, "Bedrock's invocation log"),
        ({"model": "m", "messages": [ASKED], "options": {"num_predict": 3}}, "Ollama"),
        ({"model": "m", "prompt": "Hi", "stream": False, "think": True}, "Ollama"),
        ({"message": "Hi", "chat_history": [{"role": "USER", "message": "a"}]}, "Cohere"),
        ({"inputs": "Hi", "parameters": {"max_new_tokens": 3}}, "Text Generation Inference"),
        ({"model": "m", "input": ["a", "b"]}, "embeddings"),
        ({"text": "Paris.", "meta_info": {"completion_tokens": 2}}, "an answer of SGLang"),
        ({"messages": [{"role": "user", "parts": [text("Hi")]}]}, "messages with parts"),
        ({"messages": [{"type": "human", "content": "Hi"}]}, "LangChain"),
        ({"type": "user", "message": ASKED, "uuid": "1", "sessionId": "2"}, "Claude Code"),
        (OPENAI | {"previous_response_id": "r"}, "previous_response_id stands for text"),
        (OPENAI | {"prompt": {"id": "p"}}, "prompt stands for text"),
        (MESSAGES["the sample"] | {"tools": [FUNCTION]}, "mixes the tools of Anthropic"),
        ({"messages": [ASKED | {"content": [{"type": "image_url"}]}]}, "no text in its last user"),
    ],
)
def test_another_shape_is_refused_by_its_name(row, name):
    for entry in (row, {"request": row, "response": "Hello"}):
        with pytest.raises(UserError, match=name):
            of(entry)


def test_a_messages_response_is_an_answer_with_all_its_prompts_tokens():
    content = [{"type": "thinking", "thinking": "Hm."}, text("One"), text("."), agents.use(1)]
    usage = {"input_tokens": 3, "cache_read_input_tokens": 40, "output_tokens": 7}
    response = {"type": "message", "role": "assistant", "content": content, "usage": usage}
    response |= {"stop_reason": "stop_sequence", "stop_sequence": "END"}
    logged = entry_request({"request": ANTHROPIC, "response": json.dumps(response)}).logged
    assert (logged.message.reasoning_content, logged.message.content) == ("Hm.", "One.")
    assert logged.message.tool_calls[0]["function"]["arguments"] == {"path": "é.txt"}
    assert (logged.finish_reason, logged.stop_string) == ("stop", "END")
    assert (logged.record.prompt_tokens, logged.record.output_tokens) == (43, 7)


def test_a_responses_response_is_an_answer_and_a_summary_is_not_its_reasoning():
    def request_with(*output):
        response = {"object": "response", "status": "incomplete", "output": list(output)}
        return entry_request({"request": OPENAI, "response": response})

    logged = request_with(agents.reasoning("Hm."), agents.said("One."), agents.call(1)).logged
    assert (logged.message.reasoning_content, logged.message.content) == ("Hm.", "One.")
    assert (logged.message.tool_calls[0]["id"], logged.finish_reason) == ("c1", "length")
    hidden = request_with({"type": "reasoning", "summary": [text("In short.")]}, agents.said("a"))
    assert hidden.logged.message.reasoning_content is None and "summary" in hidden.not_honoured[0]


def test_an_anthropic_batchs_results_join_its_requests():
    message = {"type": "message", "role": "assistant", "content": [text("Hello")]}
    result = {"custom_id": "a", "result": {"type": "succeeded", "message": message}}
    (request,) = of({"custom_id": "a", "params": ANTHROPIC}, result).answered()
    assert (request.written.body, request.logged.message.content) == (ANTHROPIC, "Hello")


def test_a_response_in_an_unknown_form_is_not_said_to_be_missing():
    unknown = {"request": OPENAI, "response": {"candidates": [{"content": "Hello"}]}}
    with pytest.raises(UserError, match=r"request 1 is in a form that is not read.*candidates"):
        of(unknown).to_replay(print)
    told = []
    assert len(of({"request": OPENAI, "response": "a"}, unknown).to_replay(told.append)) == 1
    assert "request 2 is in a form" in told[-1] and "no logged answer" not in " ".join(told)


@pytest.mark.parametrize("header", ["System Prompt", "system-prompt", "SystemPrompt", "system"])
def test_a_column_headed_system_prompt_is_the_system_prompt(header):
    (request,) = parse_prompts(f"{header},User Prompt\nBe brief.,Hi".encode(), "x.csv").requests
    assert said(request) == [("system", "Be brief."), ("user", "Hi")] and not request.tags


def damaged(data, value):
    """The JSON value with one of its inner values replaced by any other."""
    if isinstance(value, dict | list) and value and data.draw(st.integers(0, 5)):
        copy = value.copy()
        key = data.draw(st.sampled_from(list(copy if isinstance(copy, dict) else range(len(copy)))))
        copy[key] = damaged(data, copy[key])
        return copy
    return data.draw(st.sampled_from([None, 0, -1, 2**40, True, "", "a", "[", [], [[]], [{}], {}]))


def check_read_or_refused(row):
    try:
        file = of(row)
    except UserError as refusal:
        assert "\n" not in str(refusal)
    else:
        assert all(request.text.strip() for request in file.requests + file.answered())


@given(st.sampled_from([*MESSAGES.values(), *RESPONSES.values()]), st.data())
def test_a_damaged_request_is_read_or_refused(body, data):
    check_read_or_refused(damaged(data, body))
