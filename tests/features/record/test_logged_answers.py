"""A logged answer is replayed as its engine prompted it, and as far as the model wrote it."""

import json

import pytest

import tracing
from dflash2 import Settings
from tests import tiny
from tests.conftest import INPUTS, json_lines
from tracing.engines.chat import Chat
from tracing.engines.logged_text import logged_output
from tracing.request.entries import entry_request

pytestmark = pytest.mark.filterwarnings(
    "ignore::tracing.RequestWarning", "ignore:In 1 of 1 traces part of the request"
)

ASKED = {"messages": [{"role": "user", "content": "Tide?"}]}
# Like Qwen3.5's, it opens the reasoning in the prompt, trims it, and writes arguments as tags.
TAGS_TEMPLATE = (
    "{% for m in messages %}<s>{{ m.role }}:"
    "{% if m.role == 'assistant' %}<think>{{ m.reasoning_content | trim }}</think>{% endif %}"
    "{{ m.content | trim }}{% for call in m.tool_calls or [] %}<call={{ call.function.name }}>"
    "{% for key, value in call.function.arguments | items %}"
    "<{{ key }}>{{ value if value is string else value | tojson }}</{{ key }}>"
    "{% endfor %}</call>{% endfor %}</s>{% endfor %}"
    "{% if add_generation_prompt %}<s>assistant:<think>{% endif %}"
)


def calling(*arguments):
    calls = [{"function": {"name": "tide", "arguments": text}} for text in arguments]
    return {"reasoning": "Ask.", "tool_calls": calls}


def rebuilt(template, message, reason="length", tokens=None, **body):
    response = {"choices": [{"message": message, "finish_reason": reason}]}
    response["usage"] = {"completion_tokens": tokens}
    request = entry_request({"request": ASKED | body, "response": response})
    assert not request.not_honoured
    chat = Chat(tiny.tokenizer(template))
    prompt = chat.render(request.messages)
    limit = body.get("max_tokens")
    output = logged_output(chat, prompt, request.logged, Settings(), {tiny.END}, limit)
    return chat.tokenizer.decode(output.token_ids)


@pytest.mark.parametrize(
    ("message", "as_json", "as_tags"),
    [
        ({"reasoning": "So it\n"}, "<think>So it\n", "So it\n"),
        ({"reasoning": "So.", "content": "At "}, "<think>So.</think>At ", "So.</think>At "),
        (
            calling('{"port": "Ob'),
            '<think>Ask.</think>[{"arguments": {"port": "Ob',
            "Ask.</think><call=tide><port>Ob",
        ),
        (
            calling("{}", '{"port": "A", "days": [1, 2'),
            '<think>Ask.</think>[{"arguments": {}, "name": "tide"}]'
            '[{"arguments": {"port": "A", "days": [1, 2',
            "Ask.</think><call=tide></call><call=tide><port>A</port><days>[1, 2",
        ),
        (calling(""), '<think>Ask.</think>[{"arguments": ', "Ask.</think><call=tide"),
    ],
)
def test_an_answer_that_was_cut_off_gains_no_ending(message, as_json, as_tags):
    assert rebuilt(tiny.AGENT_TEMPLATE, message) == as_json
    assert rebuilt(TAGS_TEMPLATE, message) == as_tags


def test_the_servers_count_tells_of_a_cut_that_its_parser_hid():
    written = "Ask.</think><call=tide><port>Ob"
    count = len(tiny.tokenizer().encode(written))
    assert rebuilt(TAGS_TEMPLATE, calling('{"port": "Ob"}'), tokens=count) == written
    for arguments in ('{"port": "Ob', '{"port": "Ob"}'):
        message = calling(arguments)
        assert rebuilt(TAGS_TEMPLATE, message, "tool_calls", count, max_tokens=count) == written
    assert rebuilt(TAGS_TEMPLATE, {"reasoning": "So"}, None, 2, max_tokens=2) == "So"
    assert rebuilt(TAGS_TEMPLATE, {"reasoning": "So"}, "stop") == "So</think></s>"


TOOLS = [{"function": {"parameters": {}, "name": "f"}}, {"function": {"name": "g"}}]
NO_SCHEMA = {"description": None, "parameters": None}
SGLANG = {"matched_stop": None}


@pytest.mark.parametrize(
    ("choice", "response", "tool_choice", "functions"),
    [
        (
            {},
            {},
            "none",
            [{"name": "f"} | NO_SCHEMA | {"parameters": {}}, {"name": "g"} | NO_SCHEMA],
        ),
        (
            SGLANG,
            {},
            "auto",
            [{"parameters": {}, "name": "f", "description": None}, {"name": "g"} | NO_SCHEMA],
        ),
        (SGLANG, {}, "none", []),
        (SGLANG, {}, {"function": {"name": "g"}}, [{"name": "g"} | NO_SCHEMA]),
        (
            {},
            {"timings": {"predicted_n": 2}},
            "auto",
            [{"name": name, "description": "", "parameters": {}} for name in "fg"],
        ),
    ],
)
def test_a_replay_has_the_tools_as_the_logs_engine_passed_them(
    choice, response, tool_choice, functions, agent, tmp_path
):
    body = ASKED | {"tools": TOOLS, "tool_choice": tool_choice}
    answered = response | {"choices": [{"message": {"content": "Hi"}} | choice]}
    log = json_lines(tmp_path / "log.jsonl", [{"request": body, "response": answered}])
    (path,) = tracing.replay_many(log, tmp_path / "o", **agent)
    tools = [{"type": "function", "function": function} for function in functions]
    start = f"<s>tools:{json.dumps(tools)}</s>" if tools else ""
    assert tracing.load(path).prompt.rendered.startswith(start + "<s>user")


def test_a_row_of_ids_is_replayed_and_run_from_its_own_ids(agent, tmp_path):
    tokenizer = tiny.tokenizer()
    prompt = tokenizer.encode("<s>Once")
    answer = tokenizer.encode(" upon a</s>\n")
    row = {"input_ids": prompt + answer, "loss_mask": [0] * len(prompt) + [1] * len(answer)}
    file = json_lines(tmp_path / "rows.jsonl", [row])
    replay = tracing.load(tracing.replay_many(file, tmp_path / "o", **agent)[0])
    assert (replay.prompt.token_ids, replay.output.token_ids) == (prompt, answer[:-1])
    assert "nothing shows that they are of the target's tokenizer" in replay.prompt.notices[0]
    run = tracing.record(row, **agent, max_new_tokens=3)
    assert (run.prompt.token_ids, run.prompt.text) == (prompt, "<s>Once")
    with pytest.raises(tracing.UserError, match="do not spell"):
        tracing.record(row | {"text": "Of another tokenizer"}, **agent)


@pytest.mark.slow
@pytest.mark.demo
@pytest.mark.parametrize("name", ["responses-log", "langfuse-export", "speculators-regen"])
def test_one_answer_has_one_replay_in_every_form(name, tmp_path):
    (path,) = tracing.replay_many(INPUTS / f"{name}.jsonl", tmp_path / "o", device="cpu")
    trace = tracing.load(path)
    assert (len(trace.prompt.token_ids), len(trace.output.token_ids)) == (54, 64)
    assert len(trace.steps) == 13 and not trace.prompt.notices and not trace.prompt.not_honoured
    assert tracing.summarize(trace).acceptance_length == pytest.approx(4.85, abs=0.005)
