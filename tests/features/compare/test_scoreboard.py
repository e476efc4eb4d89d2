"""The scoreboard and its gates, on made-up runs whose figures are known."""

import numpy as np
import pytest

import tracing
from tests.builders import lengths, step, trace
from tracing.format.trace import Message
from tracing.kinds.reading import read_prompts


def answer(number, steps, **run):
    made = trace(steps, prompt=(100 + number,), method="dflash", **run)
    made.prompt.text, made.prompt.tags = f"p{number}", {"language": "ja" if number < 4 else "en"}
    made.prompt.tags["id"] = str(number)
    made.prompt.messages = [Message(role="user", content=made.prompt.text)]
    return made


def drafts(number, more):
    """The first four prompts are hard, and only they gain."""
    return [number % 2, 1 + (number % 3 > 0) * more, more] if number < 4 else [3, number % 4, 5]


@pytest.fixture
def runs(tmp_path):
    for name, more in (("a", 0), ("b", 1), ("c", 5)):
        for number in range(12):
            answer(number, lengths(drafts(number, more))).save(
                tmp_path / name / f"{number:02}.json"
            )
    return [tmp_path / name for name in "abc"]


def test_runs_tags_and_worst_prompts(runs):
    board = tracing.scoreboard(*runs, worst=4)
    expected = [np.mean([drafts(n, more) for n in range(12)]) + 1 for more in (0, 1, 5)]
    assert list(board["runs"].acceptance_length) == pytest.approx(expected)
    assert board["runs"].difference_interval[2] == tracing.compare(runs[0], runs[2]).interval
    tags = board["tags"].set_index(["value", "run"])
    assert set(tags.tag) == {"language"} and tags.difference["en", "C"] == 0
    assert tags.difference["ja", "C"] == pytest.approx(2.5)
    assert set(board["worst"].prompt) == {"p0", "p1", "p2", "p3"}


def test_prompts_are_paired_by_their_text_and_the_rest_are_named(runs, cli):
    whole = tracing.scoreboard(runs[0], runs[2])["runs"]
    shuffled = sorted(runs[2].iterdir(), reverse=True)
    assert tracing.scoreboard(runs[0], shuffled)["runs"].difference_interval[1] == pytest.approx(
        whole.difference_interval[1]
    )
    (runs[2] / "00.json").unlink()
    board = cli("compare", *runs, "--json")["scoreboard"]
    assert {row["prompts"] for row in board["runs"]} == {11}
    assert "leaves out 1 trace of A and 1 trace of B" in cli.notices
    assert {row["trace"] for row in board["worst"] if row["prompt"] == "p2"} == {2, 1}
    with pytest.warns(tracing.SetWarning, match="share no prompt"):
        tracing.scoreboard(runs[0] / "01.json", runs[1] / "02.json")


def test_costly_tokens_and_phrases_lead_to_their_steps():
    spell = {1: " of", 2: " the", 3: " sea"}
    steps = [step([1, 2, 9], 2, 3), step([1], 1, 3), step([1, 2, 9], 2, 3), step([9], 0, 3)]
    board = tracing.scoreboard(answer(0, steps, spell=spell))
    assert board["tokens"].loc[0, ["text", "where"]].tolist() == [" sea", [(0, 0), (0, 2), (0, 3)]]
    assert board["phrases"][["text", "steps"]].values.tolist() == [[" of the sea", 2]]


def test_the_result_comes_first_and_claims_no_more_than_it_knows(runs, cli, tmp_path):
    assert cli("compare", *runs).startswith("No clear winner: ")
    for number in range(12):
        better = answer(number, lengths([7, 6 + number % 2, 7]), drafter_settings={"head_dim": 8})
        better.save(tmp_path / "d" / f"{number:02}.json")
    printed = cli("compare", *runs, tmp_path / "d")
    assert printed.startswith("D gives the most tokens a step") and "head_dim" not in printed
    assert "head_dim" in cli("compare", *runs, tmp_path / "d", "--architecture")

    cli("compare", tmp_path / "d", runs[0], "--fail-on-drop", 10, status=1)
    cli("compare", tmp_path / "d", runs[0], "--fail-on-drop", 90)
    cli("compare", runs[0], tmp_path / "d", "--fail-on-drop", 0)
    cli("compare", runs[2], runs[0], "--fail-on-drop", 1)
    assert "that may be chance" in cli.notices
    assert "two runs or more" in cli("compare", runs[0], "--fail-on-drop", 5, status=2)


def test_show_fails_below_a_length(runs, cli, tmp_path):
    length = tracing.summarize(runs[0]).acceptance_length
    cli("show", runs[0], "--fail-below", length)
    cli("show", runs[0], "--json", "--fail-below", length + 0.01, status=1)
    empty = trace([]).save(tmp_path / "empty.json")
    assert "no acceptance length" in cli("show", empty, "--fail-below", 2, status=2)


def test_the_hard_prompts_read_back_as_they_were_asked(cli, tmp_path):
    chat, raw, easy = (answer(n, lengths([n])) for n in range(3))
    call = {"id": "1", "type": "function", "function": {"name": "f", "arguments": {"x": 1}}}
    chat.prompt.messages[:0] = [
        Message(role="system", content="Be\u2028brief 日本"),
        Message(role="user", content="a\nb", parts=["a", "b"]),
        Message(role="assistant", content="", tool_calls=[call]),
        Message(role="tool", content="2", tool_call_id="1"),
    ]
    chat.prompt.tools = [
        {"type": "function", "function": {"name": "f", "description": "d", "parameters": {}}}
    ]
    chat.prompt.template_args, raw.prompt.messages = {"enable_thinking": False}, []
    for number, recorded in enumerate((easy, raw, chat)):
        recorded.save(tmp_path / "run" / f"{number}.json")
    cli("compare", tmp_path / "run", "--worst", 2, "--save-hard", tmp_path / "hard.jsonl")
    first, second = read_prompts(tmp_path / "hard.jsonl")
    asked = [getattr(chat.prompt, name) for name in ("messages", "tools", "template_args", "tags")]
    assert [list(first.messages), first.tools, first.template_args, first.tags] == asked
    assert (second.raw, second.text) == (True, "p1")
