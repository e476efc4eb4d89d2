"""A conversation goes on until New conversation. Each test reads what the model was really sent."""

import json

import pytest
from playwright.sync_api import expect

import tracing
from tests import servers, tiny
from tests.browser.actions import (
    answer,
    download,
    message,
    pick,
    press,
    prompt_box,
    run,
    second_tab,
    seen,
    settings,
    shows,
    tab,
    upload,
    write_endlessly,
)

pytestmark = [pytest.mark.browser, pytest.mark.slow]


@pytest.fixture(scope="module")
def url(tmp_path_factory, flags):
    folder = tmp_path_factory.mktemp("conversation")
    target = tiny.saved(tiny.target(max_position_embeddings=1 << 16), folder / "target")
    tiny.tokenizer(tiny.AGENT_TEMPLATE).save_pretrained(target)
    with servers.app(folder, *flags, "--target", target) as process:
        yield process.url


@pytest.fixture
def saved(tmp_path):
    """Gives the trace that a page shows."""
    return lambda page: tracing.load(download(page, "Save", "Trace as JSON", tmp_path))


def sent(trace):
    return [message.content for message in trace.prompt.messages]


def follow_up(page):
    press(page, "Follow up")
    expect(page.locator(".lens-conversation")).to_be_visible()


def test_each_answer_joins_the_conversation_until_a_new_one(url, visit, saved):
    page = visit(url)
    answer(page, "A")
    first = saved(page).output.text
    follow_up(page)
    expect(prompt_box(page)).to_have_value("")
    answer(page, "B")
    second = saved(page).output.text
    expect(prompt_box(page)).to_have_value("")
    pick(page, "Code")  # what is open does not count
    page.reload()
    expect(page.locator(".lens-conversation summary")).to_have_text("After 4 messages: “B”")
    answer(page, "C")
    assert sent(saved(page)) == ["A", first, "B", second, "C"]
    press(page, "New conversation")
    answer(page, "Alone")
    answer(page, "Still alone")
    assert sent(saved(page)) == ["Still alone"]


def test_follow_up_and_new_conversation_keep_what_was_typed(url, visit):
    page = visit(url)
    prompt_box(page).fill("Half a thought")
    follow_up(page)
    expect(prompt_box(page)).to_have_value("Half a thought")
    press(page, "New conversation")
    expect(prompt_box(page)).to_have_value("Half a thought")


def test_a_second_tab_goes_on_from_what_the_first_one_said(url, visit, saved):
    page = visit(url)
    answer(page, "A")
    follow_up(page)
    other = second_tab(page)
    answer(page, "B")
    answer(other, "C")
    answer(page, "D")
    assert sent(saved(page))[::2] == ["A", "B", "C", "D"]
    press(page, "New conversation")
    expect(other.locator(".lens-conversation")).to_be_hidden()


def test_a_stopped_answer_counts_as_far_as_it_got(url, visit, saved):
    page = visit(url)
    answer(page, "A")
    follow_up(page)
    write_endlessly(page, "B")
    page.reload()
    settings(page, max_new_tokens=4)
    run(page, "C")
    expect(message(page)).to_contain_text("still being answered")
    page.evaluate("""() => ["#lens-stop", ".lens-composer .lens-primary"].forEach(
        (name) => document.querySelector(name).click())""")
    shows(page, "C")
    messages = sent(saved(page))
    pick(page, "B")
    shows(page, "B")
    assert messages[2:] == ["B", saved(page).output.text, "C"]


def test_a_message_whose_run_fails_comes_back_to_the_box(url, visit, saved, pair):
    page = visit(url)
    answer(page, "A")
    follow_up(page)
    settings(page, drafter="./nowhere")
    run(page, "B")
    expect(message(page)).to_contain_text("nowhere")
    expect(prompt_box(page)).to_have_value("B")
    expect(page.locator(".lens-conversation summary")).to_have_text("After 2 messages: “A”")
    settings(page, drafter=pair["drafter"])
    answer(page, "B")
    assert sent(saved(page))[::2] == ["A", "B"]


def test_tools_and_their_calls_stay_in_the_conversation(url, visit, saved, tmp_path):
    tools = [{"type": "function", "function": {"name": "clock", "parameters": {}}}]
    call = {"id": "1", "type": "function", "function": {"name": "clock", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": "Time?"},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "content": "noon", "tool_call_id": "1"},
    ]
    (tmp_path / "agent.jsonl").write_text(json.dumps({"messages": messages, "tools": tools}))
    page = visit(url)
    upload(page, "Open", tmp_path / "agent.jsonl")
    press(page, "Run 1 request")
    expect(message(page)).to_contain_text("Saved 1 answer")
    tab(page, "Inspect")
    expect(seen(page, ".lens-earlier")).to_contain_text("earlier messages")
    press(page, "Reuse")
    expect(page.get_by_placeholder("go on from the tool's result")).to_be_visible()
    press(page, "Run")
    expect(page.locator(".lens-conversation summary")).to_contain_text("After 4 messages")
    answer(page, "Thanks")
    prompt = saved(page).prompt
    roles = [turn.role for turn in prompt.messages]
    assert roles == ["user", "assistant", "tool", "assistant", "user"]
    assert prompt.messages[1].tool_calls[0]["function"]["name"] == "clock"
    assert [tool["function"]["name"] for tool in prompt.tools] == ["clock"]


def test_another_system_prompt_in_settings_is_pointed_out(url, visit, saved):
    page = visit(url)
    settings(page, system="Be brief")
    answer(page, "Hello")
    follow_up(page)
    settings(page, system="")
    expect(seen(page, ".lens-system-notice")).to_contain_text("had the system prompt “Be brief”")
    press(page, "Keep its system prompt")
    answer(page, "Go on")
    assert sent(saved(page))[:2] == ["Be brief", "Hello"]
    expect(seen(page, ".lens-system-notice")).to_have_count(0)
