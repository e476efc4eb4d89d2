"""A collected log goes on from any state, and a file that is not this job's is left alone."""

import json

import pytest

from tests.conftest import INPUTS, json_lines
from tests.features.servers.conftest import ANSWER, Reply, rows_in
from tracing.request.prompt_files import open_prompts

THREE = ["one", "two", "three"]


def test_a_log_that_was_cut_at_any_place_ends_the_same(stock, collect, log):
    collect(THREE)
    whole = log.read_bytes()
    first = whole.index(b"\n")
    for size, rows_kept in ((0, 0), (5, 0), (first - 1, 0), (first, 1), (first + 200, 1)):
        log.write_bytes(whole[:size])
        stock.prompts.clear()
        collect(THREE)
        assert (log.read_bytes(), stock.prompts) == (whole, THREE[rows_kept:])


def test_a_rerun_that_was_killed_before_it_tidied_asks_nothing_twice(stock, collect, log):
    stock.replies["two"] = [Reply(400, {})]
    collect(THREE, status=2)
    with_failure = log.read_bytes()
    collect(THREE)
    whole = log.read_bytes()
    log.write_bytes(with_failure + whole.splitlines(keepends=True)[1])
    stock.prompts.clear()
    collect(THREE)
    assert (log.read_bytes(), stock.prompts) == (whole, [])


def test_a_row_that_was_mended_in_the_file_takes_the_failures_place(stock, collect, log):
    stock.replies["too long"] = Reply(400, {})
    collect(["one", "too long", "three"], status=2)
    collect(THREE)
    assert [request.text for request in open_prompts(log).requests] == THREE
    assert stock.prompts == ["one", "too long", "three", "two"]


def test_equal_requests_each_get_a_row(stock, collect, log):
    rows = [{"prompt": "one", "seed": 1}] * 3
    stock.replies["one"] = [Reply(), Reply(400, {})]
    collect(rows, status=2)
    collect(rows)
    assert len(stock.prompts) == 4
    assert [row["response"] for row in rows_in(log)] == [ANSWER] * 3


def test_new_tags_reach_finished_rows(stock, collect, log, cli):
    collect([{"prompt": "one", "category": "old"}])
    collect([{"prompt": "one", "category": "new"}])
    assert "new tags" in cli.notices and stock.prompts == ["one"]
    assert rows_in(log)[0]["metadata"] == {"category": "new"}


@pytest.mark.parametrize(("rows", "words"), [(THREE, ["--temperature", 1]), (THREE[:2], [])])
def test_another_jobs_log_is_refused_before_anything_is_sent(rows, words, stock, collect, log):
    collect(THREE)
    before = log.read_bytes()
    assert "other requests" in collect(rows, *words, status=2)
    assert (log.read_bytes(), stock.prompts) == (before, THREE)


@pytest.mark.parametrize(
    "text",
    [
        '"one"\n"two"\n',
        "notes",
        '{"request": {"model": "m", "prompt": "one"}}',
        '{"request": {"prompt": "one"}, "response": {"unread": "form"}, "metadata": {}}\n',
    ],
)
def test_another_file_is_left_alone(text, collect, log):
    log.write_text(text)
    assert "new place" in collect(THREE, status=2)
    assert log.read_text() == text
    assert not list(log.parent.glob(".*"))


def test_a_released_log_of_rewritten_requests_goes_on(stock, collect, log):
    """Release 510316f wrote the log. It has a refusal, a 200 with no answer and a surrogate."""
    requests = rows_in(INPUTS / "to-collect.jsonl")
    before = rows_in(INPUTS / "collected-by-510316f.jsonl")
    json_lines(log, before)
    assert len(open_prompts(log).answered()) == len(requests) - 2
    collect(requests)
    assert stock.prompts == ["refused", "loading"]
    after = rows_in(log)
    assert after[:-3] == before[:-3]
    assert json.dumps(after[-3]) == json.dumps(before[-3]).replace("\\ud83d", "\\ufffd")
    assert len(open_prompts(log).answered()) == len(requests)
    assert "other requests" in collect(requests, "--top-k", 3, status=2)
