"""What `trace --server` sends to a server with no tracing route, and what it logs."""

import json

import pytest

from tests.conftest import INPUTS, json_lines
from tests.features.servers.conftest import ANSWER, rows_in
from tracing.kinds.reading import read_prompts

ASKED = {"role": "user", "content": "Hi"}
TOOL = {"function": {"parameters": {"z": 1, "a": 2}, "name": "f", "x": 3}, "type": "function"}
BODIES = {
    "/v1/chat/completions": {
        "tools": [TOOL],
        "messages": [
            {"content": [{"text": "Be brief.", "type": "text", "x": 1}], "role": "developer"},
            ASKED,
        ],
        "unknown": {"b": None, "a": 1},
        "model": "served",
        "tool_choice": "none",
        "reasoning_effort": "low",
        "temperature": 1,
        "max_completion_tokens": 9,
    },
    "/v1/completions": {"prompt": "Hi", "echo": False, "model": "served", "max_tokens": 9},
    "/v1/messages": {
        "system": [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}],
        "messages": [ASKED],
        "tools": [{"input_schema": {"type": "object"}, "name": "f"}],
        "thinking": {"type": "enabled", "budget_tokens": 5},
        "model": "served",
        "max_tokens": 9,
    },
    "/v1/responses": {
        "instructions": "Be brief.",
        "input": [{"role": "developer", "content": "No lists."}, ASKED],
        "tools": [{"name": "f", "type": "function", "parameters": {}}],
        "reasoning": {"effort": "low"},
        "model": "served",
        "max_output_tokens": 9,
    },
}
CHAT = BODIES["/v1/chat/completions"]
SAMPLING = {"temperature", "top_p", "top_k", "min_p", "seed", "stop"}
PENALTIES = {"presence_penalty", "frequency_penalty", "repetition_penalty", "repeat_penalty"}
DETAILS = {"return_token_ids", "return_spec_tokens_details"}
ADDED = {
    "/v1/chat/completions": (SAMPLING | PENALTIES | DETAILS) - {"temperature"},
    "/v1/completions": SAMPLING | PENALTIES | DETAILS,
    "/v1/messages": {"temperature", "top_p", "top_k", "stop_sequences"},
    "/v1/responses": SAMPLING | PENALTIES,
}


def test_it_collects_a_log_that_reads_back_as_the_same_requests(stock, cli, tmp_path):
    names = ("tool-call.jsonl", "request-options.jsonl", "categories.jsonl")
    file = tmp_path / "x.jsonl"
    file.write_text("".join((INPUTS / name).read_text() for name in names))
    words = ["--server", stock.url, "--prompts", file, "--out", tmp_path / "o", "--drafter", "d/d"]
    printed = cli("trace", *words)
    log = tmp_path / "o" / "log.jsonl"
    assert f"replay --prompts {log} --target TARGET --drafter d/d --out" in printed
    assert cli("show", tmp_path / "o", "--json")["acceptance_length"] == 4
    again = read_prompts(log)
    originals = read_prompts(file)
    assert len(again) == 6
    assert [message.content for message in again[3].messages][1:] == [
        "Yes.",
        "Now make them rhyme.",
    ]
    for ours, original in zip(again[:3], originals, strict=False):
        for name in ("messages", "tools", "template_args", "not_honoured"):
            assert getattr(ours, name) == getattr(original, name)
        assert ours.options.items() >= original.options.items()
    assert again[2].tags["category"] == "writing" and stock.bodies[1]["response_format"]
    assert (stock.bodies[0]["temperature"], stock.bodies[0]["min_p"]) == (0, 0)


@pytest.mark.parametrize("route", BODIES)
@pytest.mark.parametrize("wrapped", [False, True], ids=["bare", "in a log"])
def test_a_request_goes_to_its_route_as_it_was_written(route, wrapped, stock, collect, log):
    written = BODIES[route]
    collect([{"request": written, "response": ANSWER} if wrapped else written])
    (sent,) = stock.bodies
    assert stock.routes == [route]
    assert json.dumps(sent).startswith(json.dumps(written)[:-1])
    assert sent.keys() - written.keys() == ADDED[route]
    (row,) = rows_in(log)
    assert (row["route"], json.dumps(row["request"])) == (route, json.dumps(sent))


def test_a_data_sets_chat_keeps_its_tools_and_leaves_its_columns(stock, collect):
    collect([{"messages": [ASKED], "tools": [TOOL], "category": "agent"}])
    (sent,) = stock.bodies
    assert json.dumps(sent["tools"]) == json.dumps([TOOL])
    assert "category" not in sent


@pytest.mark.parametrize("route", ["/v1/messages", "/v1/responses"])
def test_an_agents_request_needs_no_model_to_find_its_route(route, stock, collect):
    collect([{key: value for key, value in BODIES[route].items() if key != "model"}])
    assert (stock.routes, stock.bodies[0]["model"]) == ([route], "served")


def test_a_tag_that_was_sent_along_does_not_cost_the_replay_its_verdict(stock, collect, log):
    collect([{"model": "served", "messages": [ASKED], "category": "math"}])
    (request,) = read_prompts(log)
    assert stock.bodies[0]["category"] == request.tags["category"] == "math"
    assert request.not_honoured == ()


def test_a_tool_beside_a_question_gains_no_nulls(stock, collect):
    collect([{"question": "Hi", "tools": [{"name": "f", "description": None}]}])
    assert stock.bodies[0]["tools"] == [{"type": "function", "function": {"name": "f"}}]


def test_an_answer_that_the_row_holds_is_not_sent(stock, collect):
    answered = [ASKED, {"role": "assistant", "content": "Old."}]
    image = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}
    changes = [{"messages": answered}, {"messages": [image, *answered]}, {"response": "Old."}]
    collect([CHAT | change for change in changes])
    assert "Old." not in json.dumps(stock.bodies)
    assert [json.dumps(body["tools"]) for body in stock.bodies] == [json.dumps([TOOL])] * 3


def test_a_prompt_after_a_conversation_is_sent(stock, cli, log, tmp_path):
    file = json_lines(tmp_path / "chat.jsonl", [CHAT])
    cli("trace", "--server", stock.url, "--messages", file, "--prompt", "And?", "--out", log)
    assert stock.prompts == ["And?"]


def test_a_stream_is_asked_for_as_one_response(stock, collect):
    collect([CHAT | {"stream": True, "stream_options": {"include_usage": True}}])
    assert stock.bodies[0]["stream"] is False and "stream_options" not in stock.bodies[0]


def test_a_clients_extra_body_is_sent_as_its_library_would(stock, collect):
    collect([CHAT | {"extra_body": {"top_k": 5, "min_tokens": 2}}])
    (sent,) = stock.bodies
    assert (sent["top_k"], sent["min_tokens"], "extra_body" in sent) == (5, 2, False)


def test_llama_cpps_own_penalty_is_not_hidden_from_the_replay(stock, collect, log):
    collect([CHAT | {"repeat_penalty": 1.2}])
    assert stock.bodies[0]["repeat_penalty"] == 1.2
    assert "repeat_penalty" in read_prompts(log)[0].not_honoured


@pytest.mark.parametrize("route", ["/v1/chat/completions", "/v1/messages", "/v1/responses"])
def test_the_users_options_replace_the_requests_own(route, stock, collect, log, cli):
    words = ["--max-new-tokens", 4, "--temperature", 0.5, "--system", "Shout.", "--seed", 3]
    collect([BODIES[route]], *words, "--reasoning", "off")
    assert ("has no field for seed" in cli.notices) == (route == "/v1/messages")
    (request,) = read_prompts(log)
    assert [message.content for message in request.messages] == ["Shout.", "Hi"]
    assert (request.options["max_new_tokens"], request.options["temperature"]) == (4, 0.5)
    assert request.template_args == {"enable_thinking": False}


def test_each_request_keeps_a_model_that_the_server_has(stock, collect):
    stock.models = ["base", "adapter"]
    rows = [CHAT | {"model": "adapter"}, CHAT | {"model": "base"}]
    collect(rows)
    assert [body["model"] for body in stock.bodies] == ["adapter", "base"]
    assert "several models: base and adapter. Name one as --target" in collect([CHAT], status=2)


def test_another_model_gives_way_to_the_servers_with_a_notice(stock, collect, cli):
    collect([CHAT | {"model": "gpt-4o"}])
    assert stock.bodies[0]["model"] == "served" and "is sent to served" in cli.notices


def test_drafting_options_are_refused(collect):
    assert "Drop --block-size" in collect(["one"], "--block-size", 2, status=2)
