"""Files as people bring them. Those in tests/inputs were written for this project."""

import json

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dflash2 import UserError
from tests.conftest import INPUTS
from tracing.features.bench.arms import is_correct
from tracing.request.prompt_files import open_prompts, parse_prompts

SUM, COLOUR = "What is 2+2?", "Name a colour."


def sample(name):
    return open_prompts(INPUTS / name)


def of(*rows, name="x.jsonl"):
    return parse_prompts("\n".join(map(json.dumps, rows)).encode(), name)


def said(request):
    return [(message.role, message.content) for message in request.messages]


def user(text="Hi"):
    return [{"role": "user", "content": text}]


@pytest.mark.parametrize(
    ("name", "texts", "notice"),
    [
        ("sharegpt.json", ["Name a fruit.", "Another?"], "tags"),
        ("sharegpt-split.json", ["Name a fruit."], "Skipped 2 of 3 entries"),
        ("openai-batch.jsonl", ["Name a tree.", "Name a lake."], "custom_id"),
        ("request-response.jsonl", ["Hi"], ""),
        ("columns.json", [SUM, COLOUR], ""),
        ("pandas-default.json", [SUM, COLOUR], ""),
        ("shared-system.json", [SUM, COLOUR], ""),
        ("role-column.json", ["Explain x", "Explain y"], "role"),
        ("cell-like-header.csv", ["Hello", "question", "Bye"], "id"),
        ("leading-quote.tsv", ['"Hamlet" was written by whom?'], "id"),
        ("windows-1252.csv", ["What does a café charge?", "Convert £5 to euros"], "Windows-1252"),
        ("shift-jis.csv", ["日本の首都はどこですか", "猫について短い詩を書いてください"], "CP932"),
        (
            "context.jsonl",
            ["When did the ferry start?\n\nThe island ferry began in 1962."],
            "category",
        ),
        ("choices.jsonl", ["Which is prime?\n\nA. 4\nB. 5"], ""),
    ],
)
def test_each_sample_gives_its_prompts_and_its_notice(name, texts, notice):
    file = sample(name)
    assert [request.text for request in file.requests] == texts
    assert notice in " ".join(file.notices) if notice else not file.notices
    assert all(chat.messages[-1].role == "user" and not chat.follow_ups for chat in file.requests)


def test_a_saved_chat_has_every_answer_to_replay_and_a_log_only_its_response():
    answers = [(x.text, x.logged.message.content) for x in sample("sharegpt.json").answered()]
    assert answers == [
        ("Name a fruit.", "A plum."),
        ("Name a bird.", "A wren."),
        ("Another?", "A kite."),
    ]
    chat = [*user(), {"role": "assistant", "content": "Hello"}, *user("Bye")]
    assert len(of({"request": {"messages": chat}, "response": "Bye now"}).answered()) == 1
    failed = {"request": {"messages": chat}, "response": {"error": "too long"}}
    told = []
    assert len(of(failed, {"prompt": "a", "completion": "b"}).to_replay(told.append)) == 1
    assert told == ["Skipped 1 of 2 requests, for lack of a logged answer."]
    with pytest.raises(UserError, match="holds no logged answers"):
        sample("categories.jsonl").to_replay(told.append)


def test_system_prompts_limits_and_tags_are_kept():
    for name, system in (
        ("openai-batch.jsonl", "Be brief."),
        ("shared-system.json", "Answer in French."),
        ("system-column.csv", "Be brief"),
    ):
        assert {said(request)[0] for request in sample(name).requests} == {("system", system)}
    assert [x.options for x in sample("openai-batch.jsonl").requests] == [
        {"max_new_tokens": 50}
    ] * 2
    requests = sample("categories.jsonl").requests
    assert [x.tags["category"] for x in requests] == ["writing", "summarization", "rag"]
    assert requests[1].notices == ("The field reference is not used.",)
    assert [x.answer for x in sample("columns.json").requests] == ["4", "red"]


def test_a_requests_own_options_are_used_or_named():
    (request,) = sample("request-options.jsonl").requests
    expected_options = {
        "temperature": 0.7,
        "presence_penalty": 1.5,
        "stop": ("\n",),
        "max_new_tokens": 4,
    }
    assert request.options == expected_options
    assert request.template_args == {"enable_thinking": False}
    assert (request.tools[0]["function"]["name"], request.not_honoured) == (
        "get_weather",
        ("response_format",),
    )


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"tool_choice": "required"}, "tool_choice"),
        ({"n": 3}, "n"),
        ({"logit_bias": {"5": 1}}, "logit_bias"),
        ({"extra_body": {"guided_regex": "a+"}}, "guided_regex"),
        ({"a_sampler_of_next_year": 0.5}, "a_sampler_of_next_year"),
        ({"temperature": "hot"}, "temperature = hot, which is not a valid value"),
        ({"top_p": 7}, "top_p = 7, which is not a valid value"),
        (
            {"messages": user([{"type": "text", "text": "What?"}, {"type": "image_url"}])},
            "a content part of type image_url",
        ),
        (
            {"n": 1, "stream": True, "tool_choice": "auto", "top_k": -1, "seed": -1, "stop": None},
            None,
        ),
    ],
)
def test_what_cannot_be_honoured_is_named(fields, named):
    (request,) = of({"body": {"messages": user()} | fields}).requests
    assert request.not_honoured == ((named,) if named else ())


@pytest.mark.parametrize(
    "row",
    [
        {
            "url": "/v1/completions",
            "body": {"prompt": "Once"},
            "response": {"choices": [{"text": " upon"}]},
        },
        {
            "request": {"text": "Once", "sampling_params": {"top_k": 3}},
            "response": {"text": " upon"},
        },
        {"request": {"prompt": "Once", "n_predict": 3}, "response": {"content": " upon"}},
        {"request": '{"prompt": "Once"}', "response": '{"choices": [{"text": " upon"}]}'},
    ],
)
def test_a_completion_is_raw_text(row):
    (request,) = of(row).answered()
    assert (request.raw, request.text, request.logged.message.content) == (True, "Once", " upon")
    assert not request.not_honoured and not of({"prompt": "Once", "model": "m"}).requests[0].raw


def test_a_batchs_output_joins_its_input_by_id():
    rows = [json.loads(line) for line in (INPUTS / "openai-batch.jsonl").read_text().splitlines()]
    body = {"choices": [{"message": {"content": "Erie"}, "finish_reason": "stop"}]}
    file = of(*rows, {"custom_id": "job-1", "response": {"status_code": 200, "body": body}})
    assert [(x.text, x.logged.message.content) for x in file.answered()] == [
        ("Name a lake.", "Erie")
    ]


@pytest.mark.parametrize(
    ("cell", "right", "wrong"),
    [("1250,5", "1250.5", "12505"), ("1.250,5", "1250.5", "1.2505"), ("0,125", "0.125", "125")],
)
def test_a_decimal_comma_is_one(cell, right, wrong):
    (request,) = parse_prompts(f"question;answer\nHalf?;{cell}".encode(), "x.csv").requests
    assert is_correct(f"It is {right}.", request.answer) and not is_correct(wrong, request.answer)


def test_commas_part_only_thousands_and_an_ambiguous_answer_is_not_scored():
    assert sample("decimal-comma.csv").requests[0].answer == "1250.5"
    assert is_correct("So 1,250 in all.", "1250") and not is_correct("So 1250,5.", "12505")
    file = parse_prompts(b"question;answer\nHalf?;1,250", "x.csv")
    assert file.requests[0].answer is None and "ambiguous" in file.notices[0]


def test_yaml_is_refused_by_name():
    with pytest.raises(UserError, match="is YAML"):
        sample("list.yaml")


@pytest.mark.parametrize(
    "layout", ["columns", "records", "index", "split", "table", "parquet", "xlsx"]
)
def test_a_frame_reads_alike_however_pandas_saves_it(layout, tmp_path):
    frame = pd.DataFrame(
        {"Prompt": [SUM, COLOUR], "category": ["sums", None], "max_tokens": [5, 6]}
    )
    path = tmp_path / f"x.{layout if layout in ('parquet', 'xlsx') else 'json'}"
    writers = {"parquet": frame.to_parquet, "xlsx": lambda to: frame.to_excel(to, index=False)}
    writers.get(layout, lambda to: frame.to_json(to, orient=layout))(path)
    read = [(x.text, x.tags.get("category"), x.options) for x in open_prompts(path).requests]
    assert read == [(SUM, "sums", {"max_new_tokens": 5}), (COLOUR, None, {"max_new_tokens": 6})]


def test_parquet_keeps_nested_messages_and_tools(tmp_path):
    rows = [
        json.loads((INPUTS / name).read_text())
        for name in ("tool-call.jsonl", "request-options.jsonl")
    ]
    rows = [{key: row[key] for key in ("messages", "tools")} for row in rows]
    pd.DataFrame(rows).to_parquet(tmp_path / "x.parquet")
    assert open_prompts(tmp_path / "x.parquet").requests == of(*rows).requests


def test_every_sheet_of_a_workbook_is_read_or_named(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on this file"])
    for title, text in (("sums", SUM), ("art", COLOUR)):
        for row in (["Our prompts"], [], ["id", "Question"], [1, text]):
            (book[title] if title in book else book.create_sheet(title)).append(row)
    book.save(tmp_path / "x.xlsx")
    file = open_prompts(tmp_path / "x.xlsx")
    assert [(x.text, x.tags["sheet"]) for x in file.requests] == [(SUM, "sums"), (COLOUR, "art")]
    assert "The sheet Sheet has no prompt column" in file.notices[0]


KEYS = st.sampled_from(
    [
        "request",
        "response",
        "body",
        "messages",
        "prompt",
        "role",
        "content",
        "tools",
        "tool_calls",
        "function",
        "name",
        "arguments",
        "choices",
        "message",
        "text",
        "type",
        "stop",
        "temperature",
        "max_tokens",
        "chat_template_kwargs",
        "metadata",
        "usage",
        "data",
        "timings",
        "metrics",
        "sglext",
        "spec_tokens_details",
        "meta_info",
        "columns",
        "custom_id",
        "user",
        "assistant",
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 3) | KEYS | st.just(user()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
)


@given(st.dictionaries(KEYS, VALUES), VALUES)
def test_any_json_gives_requests_or_a_refusal(fields, response):
    for row in (fields, {"request": {"messages": user()} | fields, "response": response}):
        try:
            file = of(row, name="x.json")
        except UserError as refusal:
            assert "\n" not in str(refusal)
        else:
            assert all(request.text.strip() for request in file.requests + file.answered())
