"""Collecting from a server that is busy, faulty or gone."""

from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from tests.features.servers.conftest import ANSWER, Reply, rows_in
from tracing.request.prompt_files import open_prompts

THREE = ["one", "two", "three"]
MANY = [f"prompt {number}" for number in range(12)]
CHAT = "/v1/chat/completions"
NO_ANSWERS = {
    "no choices": ({"choices": []}, "holds no answer"),
    "an error": ({"error": {"message": "model is loading"}}, "model is loading"),
    "a message": ({"message": "model is loading"}, "model is loading"),
    "nothing said": ({"choices": [{"message": {"content": None}}]}, "holds no answer"),
    "no message": ({"choices": [{"message": {"content": 7}}]}, "holds no answer"),
    "aborted": ({"choices": [{"text": "Half", "finish_reason": "abort"}]}, "“abort”"),
    "a page": (b"<html>\nSign in", "not a JSON object: “<html> Sign in”"),
}


def answered(log):
    return [request.text for request in open_prompts(log).answered()]


@pytest.mark.parametrize(
    "reply",
    [
        *(Reply(status, {}) for status in (408, 429, 500, 502, 503, 504, 529)),
        Reply(fault="cut"),
        Reply(200, {"error": "model is loading"}),
    ],
)
def test_a_failure_that_passes_is_tried_again(reply, stock, collect, log, pauses):
    stock.replies["two"] = [reply, reply]
    collect(THREE)
    assert stock.prompts == ["one", "two", "two", "two", "three"]
    assert pauses == [0.5, 1]
    assert [row["response"] for row in rows_in(log)] == [ANSWER] * 3


@pytest.mark.parametrize(("header", "pause"), [("7", 7), ("1.5", 1.5), ("0", 0.5), ("soon", 0.5)])
def test_it_waits_the_seconds_that_the_server_asks(header, pause, stock, collect, pauses, cli):
    stock.replies["one"] = [Reply(429, {}, {"Retry-After": header})]
    collect(["one"])
    assert pauses == [pause]
    assert ("Prompt 1 got status 429. Waiting 7 s" in cli.notices) == (pause == 7)


@pytest.mark.parametrize(("ahead", "least", "most"), [(60, 30, 60), (-60, 0.5, 0.5)])
def test_it_waits_until_the_date_that_the_server_asks(ahead, least, most, stock, collect, pauses):
    date = format_datetime(datetime.now(UTC) + timedelta(seconds=ahead), usegmt=True)
    stock.replies["one"] = [Reply(503, {}, {"Retry-After": date})]
    collect(["one"])
    (pause,) = pauses
    assert least <= pause <= most


@pytest.mark.parametrize(("header", "taken"), [("40", [40, 40]), ("86400", []), ("9" * 400, [])])
def test_the_waiting_is_bounded(header, taken, stock, collect, log, pauses):
    stock.replies["two"] = Reply(429, {}, {"Retry-After": header})
    assert "asked to wait" in collect(THREE, status=2)
    assert pauses == taken
    assert answered(log) == ["one", "three"]


@pytest.mark.parametrize(
    ("reply", "phrase", "tries"),
    [
        (Reply(400, {"error": {"message": "too\nlong"}}), "was refused: too long (status 400", 1),
        (Reply(403, {"error": "blocked"}), "failed: blocked (status 403", 1),
        (Reply(404, {"detail": "Not Found"}), "failed: Not Found (status 404", 1),
        (Reply(500, {"error": {"message": "bad tool"}}), "failed: bad tool (status 500", 5),
        (Reply(503, {"error": ""}), "failed: the server gave no reason (status 503", 5),
        (Reply(502, b""), "failed: the server gave no reason (status 502", 5),
        (Reply(fault="cut"), "failed: The connection to the server broke", 5),
        (Reply(fault="hang"), "timed out. Check the server, or raise --timeout. (no status", 1),
    ],
)
def test_a_bad_row_is_named_and_a_rerun_asks_only_for_it(reply, phrase, tries, stock, collect, log):
    stock.replies["two"] = reply
    error = collect(THREE, "--timeout", 2 if reply.fault == "hang" else 60, status=2)
    (warning,) = [line for line in error.splitlines() if line.startswith("Warning: Prompt 2 ")]
    assert phrase in warning and f"from {CHAT}" in warning and "“two”" in warning
    assert "1 request got no answer; the rest are saved" in error
    assert stock.prompts == ["one", *["two"] * tries, "three"]
    assert answered(log) == ["one", "three"]

    stock.replies.clear()
    stock.prompts.clear()
    collect(THREE)
    assert stock.prompts == ["two"]
    assert answered(log) == THREE and len(rows_in(log)) == 3


@pytest.mark.parametrize("name", NO_ANSWERS)
def test_a_success_without_an_answer_is_not_saved_as_one(name, stock, collect, log):
    body, phrase = NO_ANSWERS[name]
    stock.replies["two"] = Reply(200, body)
    error = collect(THREE, status=2)
    assert phrase in error and f"status 200 from {CHAT}, 5 tries" in error
    assert rows_in(log)[1]["response"].keys() == {"error", "status"}
    stock.replies.clear()
    collect(THREE)
    assert answered(log) == THREE


def test_an_empty_answer_that_the_model_ended_is_an_answer(stock, collect):
    ended = {"choices": [{"message": {"content": ""}, "finish_reason": "stop"}]}
    stock.replies["two"] = Reply(200, ended)
    assert "Saved 3 answers" in collect(THREE)
    assert stock.prompts == THREE


@pytest.mark.parametrize(
    ("reply", "status"),
    [(Reply(422, {}), 0), (Reply(200, {}), 0), (Reply(200, b"x"), 2), (Reply(500, {}), 2)],
)
def test_skip_long_accepts_only_refusals(reply, status, stock, collect):
    stock.replies["two"] = reply
    collect(THREE, "--skip-long", status=status)


def test_no_answer_at_all_is_an_error_that_a_rerun_mends(stock, collect, log):
    stock.replies["one"] = [Reply(400, {})]
    assert "answered no request" in collect(["one"], "--skip-long", status=2)
    collect(["one"])
    assert answered(log) == ["one"]


def test_many_bad_rows_in_a_row_do_not_stop_the_rest_or_cost_their_retries(stock, collect, log):
    stock.replies = dict.fromkeys(MANY[:10], Reply(500, {}))
    stock.replies[MANY[10]] = [Reply(429, {})]
    collect(MANY, status=2)
    assert [stock.prompts.count(prompt) for prompt in MANY] == [5, 5, *[1] * 8, 2, 1]
    assert answered(log) == MANY[10:]


def test_a_server_that_stays_busy_stops_the_job_and_a_rerun_gets_further(stock, collect, log):
    stock.replies = dict.fromkeys(MANY[1:4], Reply(504, {}))
    assert "Answers saved so far: 1." in collect(MANY, status=2)
    assert len(stock.prompts) == 1 + 5 + 5 + 1
    collect(MANY, status=2)
    assert answered(log) == [MANY[0], *MANY[4:]]
    stock.replies.clear()
    collect(MANY)
    assert answered(log) == MANY


def test_a_server_that_has_ended_costs_one_row_its_retries(stock, collect, log, pauses):
    stock.replies[MANY[1]] = Reply(fault="exit")
    error = collect(MANY, status=2)
    assert "Prompt 3 failed" in error and "no longer be reached. Answers saved so far: 2." in error
    assert len(pauses) == 4
    assert answered(log) == MANY[:2]


def test_an_address_where_nothing_runs_is_not_tried_again(stock, collect, pauses):
    stock.shutdown()
    stock.socket.close()
    assert "cannot be reached" in collect(THREE, status=2)
    assert pauses == []


@pytest.mark.parametrize("place", ["/v1/dflash2-lens", "/v1/models", "one"])
def test_a_wrong_key_stops_the_job_at_once(place, stock, collect, pauses):
    stock.replies[place] = Reply(401, {})
    error = collect(THREE, status=2)
    assert "status 401" in error and "VLLM_API_KEY" in error
    assert pauses == [] and len(stock.prompts) <= 1


@pytest.mark.parametrize("route", ["/v1/dflash2-lens", "/v1/models"])
def test_a_server_that_is_still_loading_is_waited_for(route, stock, collect):
    loading = Reply(503, {"error": {"message": "Loading model"}})
    stock.replies[route] = loading
    assert f"Loading model (status 503 from {route}, 5 tries)" in collect(THREE, status=2)
    stock.replies[route] = [loading, loading]
    assert "Saved 3 answers" in collect(THREE)


def test_broken_metrics_cost_no_answer(stock, collect):
    stock.replies["/metrics"] = Reply(fault="cut")
    assert "Saved 3 answers" in collect(THREE)
    assert stock.prompts == THREE


def test_a_failed_turn_is_named_and_its_follow_ups_come_later(stock, collect, log):
    rows = [{"turns": THREE}, {"prompt": "four"}]
    stock.replies["two"] = [Reply(400, {})]
    assert "Prompt 1, turn 2, was refused" in collect(rows, status=2)
    collect(rows)
    assert stock.prompts == ["one", "two", "four", "two", "three"]
    assert answered(log) == [*THREE, "four"]


def test_a_lone_surrogate_in_a_request_does_not_spoil_the_file(stock, collect, cli):
    collect(["cut \ud83d", "\udc00😀\\\ud83d\ud83d", "the text \\ud83d"])
    assert stock.prompts == ["cut \ufffd", "\ufffd😀\\\ufffd\ufffd", "the text \\ud83d"]
    assert "are read as U+FFFD: 4." in cli.notices


def test_a_lone_surrogate_does_not_spoil_the_log(stock, collect, log, cli):
    stock.replies["one"] = Reply(200, ANSWER | {"choices": [{"text": "😀 a\ud83d"}]})
    stock.replies["three"] = [Reply(400, {"error": "bad \udc00"})]
    rows = [{"turns": ["one", "two"]}, {"prompt": "three"}]
    collect(rows, status=2)
    assert open_prompts(log).answered()[0].logged.message.content == "😀 a\ufffd"
    assert cli("show", log, "--json")["steps"] == 4
    collect(rows)
    assert stock.prompts == [*THREE, "three"]
