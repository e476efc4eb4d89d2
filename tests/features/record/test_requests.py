"""A request runs as a server would run it, and what cannot be honoured is named."""

import json

import pytest

import tracing
from dflash2 import Settings, UserError
from tests import builders, tiny
from tests.conftest import INPUTS, json_lines, words_for
from tracing.engines.chat import Chat
from tracing.engines.vllm import protocol
from tracing.format.trace import Run, Values
from tracing.kinds.reading import read_prompts
from tracing.report.sentences import sentence
from tracing.request.entries import entry_request
from tracing.runs.tables.outcomes import outcomes

pytestmark = pytest.mark.filterwarnings("ignore::tracing.RequestWarning")


def rendered(request, template=tiny.AGENT_TEMPLATE):
    chat = Chat(tiny.tokenizer(template))
    return chat.render(request.messages, template_args=request.template_args, tools=request.tools)


def test_tools_calls_results_and_reasoning_reach_the_template():
    prompt = rendered(read_prompts(INPUTS / "tool-call.jsonl")[0])
    assert '"description": "Next high tide."' in prompt.rendered and not prompt.notices
    assert '"arguments": {"port": "Oban"}' in prompt.rendered and "tool:14:05" in prompt.rendered
    thought = rendered(read_prompts(INPUTS / "reasoning.jsonl")[0])
    assert "<think>Two pairs make four.</think>4" in thought.rendered


def test_what_a_template_leaves_out_is_said():
    def notices(name):
        return " ".join(rendered(read_prompts(INPUTS / name)[0], tiny.TEMPLATE).notices)

    assert "the tools." in notices("tool-call.jsonl") and "the tool calls" in notices(
        "tool-call.jsonl"
    )
    assert "earlier reasoning" in notices("reasoning.jsonl")
    assert "run it as raw text" in notices("already-templated.jsonl")
    unread = entry_request({"prompt": "a", "chat_template_kwargs": {"mood": "calm"}})
    assert "argument mood" in rendered(unread).notices[0]


def test_a_request_cannot_bring_its_own_template():
    request = entry_request({"prompt": "a", "chat_template_kwargs": {"chat_template": "{{ 1 }}"}})
    with pytest.raises(UserError, match="chat_template is not a chat template's variable"):
        rendered(request)


def test_a_rows_options_apply_unless_a_flag_overrides_them(agent, cli, tmp_path):
    words = ["trace", *words_for(agent), "--prompts", INPUTS / "request-options.jsonl", "--out"]
    cli(*words, tmp_path / "own")
    assert "Prompt 1: Not honoured: response_format." in cli.notices
    as_requested = tracing.load(tmp_path / "own" / "0000.json")
    assert as_requested.run.sampling.model_dump(exclude_defaults=True) == {
        "temperature": 0.7, "presence_penalty": 1.5, "stop": ("\n",), "max_new_tokens": 4,
    }  # fmt: skip
    assert as_requested.prompt.rendered.endswith("<think></think>")
    assert "get_weather" in as_requested.prompt.rendered
    assert as_requested.prompt.not_honoured == ["response_format"]
    assert as_requested.prompt.tags == {"model": "m"}
    assert "not-honoured" in set(tracing.doctor(as_requested).query("severity == 'warning'").code)

    cli(*words, tmp_path / "flags", "--temperature", 0, "--template-arg", "enable_thinking=true")
    assert "override the request's own enable_thinking, temperature" in cli.notices
    flagged = tracing.load(tmp_path / "flags" / "0000.json")
    assert (flagged.run.sampling.temperature, flagged.run.sampling.presence_penalty) == (0, 1.5)
    assert "<think>" not in flagged.prompt.rendered
    assert "sampled with other options" in cli(
        *words, tmp_path / "own", "--temperature", 0, status=2
    )


def test_bench_and_python_take_a_requests_own_options(agent, cli, tmp_path):
    body = {"messages": [{"role": "user", "content": "a"}], "max_tokens": 3}
    with pytest.warns(tracing.RequestWarning, match="Not honoured: grammar"):
        assert len(tracing.record(body | {"grammar": "x"}, **agent).output.token_ids) == 3
    file = json_lines(tmp_path / "x.jsonl", [body, body | {"max_tokens": 5}])
    cli("bench", *words_for(agent), "--prompts", file, "--out", tmp_path / "b")
    for arm in json.loads((tmp_path / "b" / "results.json").read_text())["arms"]:
        assert [request["tokens"] for request in arm["requests"]] == [3, 5]


def test_a_stop_string_is_left_out_of_the_answer(pair, cli, flags, tmp_path):
    text = tracing.record("abc", **pair | {"max_new_tokens": 60}).output.text
    stop = next(letter for letter in text[3:] if letter.isascii() and letter.isalnum())
    words = ["--max-new-tokens", 60, "--stop", r"\n\n\n", "--stop", stop, "--prompt", "abc"]
    cli("trace", *flags, *words, "--out", tmp_path / "t.json")
    trace = tracing.load(tmp_path / "t.json")
    assert (trace.output.text, trace.output.stop_string) == (text[: text.index(stop)], stop)
    assert trace.run.sampling.stop == ("\n\n\n", stop) and trace.output.finish_reason == "stop"
    assert "reached the stop string" in cli("show", tmp_path / "t.json", "--steps")
    assert tracing.replay(trace).output == trace.output


@pytest.mark.slow
@pytest.mark.demo
def test_a_step_that_a_penalty_ended_says_so():
    """The drafter knows of no penalty, so it drafts the question's words again."""
    question = "Tom has 3 red apples and buys 4 more red apples. How many red apples has Tom?"
    trace = tracing.record(question, device="cpu", max_new_tokens=32, repetition_penalty=1.3)
    assert tracing.check(trace).verdict == "identical"
    ended = [
        x for x in zip(trace.steps, outcomes(trace), strict=True) if x[0].accepted < x[0].verified
    ]
    causes = [outcome.cause == "penalized" for _, outcome in ended[:-1]]
    first_choices = [s.target_top[s.accepted].ids[0] == s.path[s.accepted] for s, _ in ended[:-1]]
    assert causes == first_choices and any(causes)
    assert "until a penalty lowered it" in sentence(trace, *ended[causes.index(True)])
    assert not {"error", "warning"} & set(tracing.doctor(trace).severity)


@pytest.mark.parametrize(("unpenalized", "cause"), [(0.7, "penalized"), (0.3, "lost the draw")])
def test_a_sampled_rejection_is_the_penaltys_only_if_it_made_most_of_it(unpenalized, cause):
    step = builders.step([1], 0, 2, picks=[Values(p=0.2, q=0.8)], unpenalized=[unpenalized])
    trace = builders.trace([step], sampling={"temperature": 1, "max_new_tokens": 9})
    assert outcomes(trace)[0].cause == cause


def test_vllm_has_min_p_only_without_a_drafter_or_greedily():
    sampled = Settings(temperature=1, min_p=0.1)
    run = Run(**builders.RUN)
    assert list(protocol.unsupported(run, sampled)) == ["min_p"]
    assert not protocol.unsupported(run, Settings(min_p=0.1))
    assert not protocol.unsupported(run.model_copy(update={"drafter": None}), sampled)
