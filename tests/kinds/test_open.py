"""The page's one Open, for the owner, in an app that only views, and for a visitor."""

import shutil

import pytest

from tests.conftest import json_lines
from tests.kinds.files import ANSWER, KINDS, REQUEST, response
from tests.page import Refused
from tracing.request import budget

VIEWS = {
    "trace.json.gz": "inspect",
    "results.json": "bench",
    "vllm-loop.log": "counters",
    "llama-paste.txt": "counters",
    "restart.prom": "counters",
    "mlx-rounds.jsonl": "counters",
}
REQUESTS = ("served.jsonl", "answered.jsonl", "prompts.txt", "table.csv", "table.parquet")


@pytest.fixture
def owner(page_with):
    return page_with({})


def opened(page, *paths):
    return page.call("open_files", paths=list(map(page.upload, paths)))


def preview(page):
    return page.call("preview", settings=page.settings)


@pytest.mark.parametrize("view_only", [False, True])
def test_a_file_to_look_at_leads_to_its_view(view_only, page_with, files):
    page = page_with({}, view_only=view_only)
    for name, view in VIEWS.items():
        address = opened(page, files / name)
        assert (address["view"], address.get("note")) == (view, None)
        assert page.workspace.waiting_file is None


@pytest.mark.parametrize("name", REQUESTS)
def test_requests_lead_to_their_preview(name, owner, files):
    assert opened(owner, files / name) == {"view": "runs", "waiting": name}
    shown = preview(owner)
    assert (shown["name"], shown["requests"]) == (name, 2)
    assert shown["suitsReplay"] == name.endswith(".jsonl")
    assert shown["counters"] == next(iter(owner.call("runs")["counters"]), None)
    assert bool(shown["counters"]) == (name == "served.jsonl")


@pytest.mark.parametrize(
    ("rows", "replays"),
    [
        ([{"question": "What is 2 + 2?", "answer": ANSWER}], False),
        ([{"question": "What is 2 + 2?", "output": "4"}], False),
        ([{"question": "And the capital?", "output": ANSWER}], True),
        (
            [
                {
                    "request": REQUEST,
                    "response": response("Paris"),
                }
            ],
            True,
        ),
    ],
)
def test_only_a_models_answers_are_replayed_by_default(rows, replays, owner, tmp_path):
    opened(owner, json_lines(tmp_path / "rows.jsonl", rows))
    shown = preview(owner)
    assert (shown["answers"], shown["suitsReplay"]) == (1, replays)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("quiet.txt", "is a log or other output of a server. No counters"),
        ("picture.png", "is not a text file"),
        ("other.json", "holds no trace, benchmark or counters, and cannot be read as prompts"),
    ],
)
def test_a_file_of_no_use_is_refused_and_nothing_is_lost(name, reason, owner, files):
    opened(owner, files / "prompts.txt")
    with pytest.raises(Refused, match=reason):
        opened(owner, files / name)
    assert preview(owner)["name"] == "prompts.txt"


def test_files_of_all_kinds_open_at_once(owner, files):
    names = ("trace.json.gz", "results.json", "vllm-loop.log", "prompts.txt", "table.csv")
    address = opened(owner, *(files / name for name in names), files / "quiet.txt")
    assert address["view"] == "runs"
    assert address["note"].count(" are under ") == 3
    assert "quiet.txt is a log" in address["note"]
    runs = owner.call("runs")
    assert [len(runs[kind]) for kind in ("saved", "counters", "benchmarks")] == [1, 1, 1]
    shown = preview(owner)
    assert (shown["name"], shown["requests"]) == ("prompts.txt and 1 more", 4)


def test_two_servers_answers_are_not_joined(owner, files, tmp_path):
    other = shutil.copy(files / "served.jsonl", tmp_path / "other.jsonl")
    address = opened(owner, files / "served.jsonl", other)
    assert address["view"] == "compare"
    assert "open one file at a time" in address["note"]
    assert preview(owner) is None
    assert len(owner.call("runs")["counters"]) == 2


def test_prompt_files_share_the_limits_of_one(owner, files, monkeypatch):
    monkeypatch.setattr(budget, "MAX_PROMPTS", 3)
    address = opened(owner, files / "prompts.txt", files / "table.csv")
    assert "table.csv, with the files before it, has more than 3 prompts" in address["note"]
    assert preview(owner)["requests"] == 2


def test_an_app_that_only_views_shows_counters_and_runs_nothing(page_with, files):
    page = page_with({}, view_only=True)
    address = opened(page, files / "served.jsonl")
    assert address["view"] == "counters" and "only views" in address["note"]
    with pytest.raises(Refused, match=r"holds prompts\. This app only views"):
        opened(page, files / "prompts.txt")
    assert page.workspace.waiting_file is None


def test_a_visitor_opens_only_traces_and_is_told_so(page_with, files, home):
    visitor = page_with({}, password="secret")
    for name, kinds in KINDS.items():
        if name == "trace.json.gz":
            assert opened(visitor, files / name)["view"] == "inspect"
        elif (files / name).is_file():
            with pytest.raises(Refused, match=name) as refused:
                opened(visitor, files / name)
            is_plain_text = not name.endswith((".parquet", ".gz"))
            assert ("only traces" in str(refused.value)) == bool(kinds and is_plain_text)
    assert not home.exists()


def test_the_models_of_a_replay_are_named_with_every_change(page_with):
    page = page_with({"selector": False})  # the form starts so, and it is still a change
    typed = {"drafter": "demo-dspark", "block_size": "4", "max_new_tokens": "9"}
    assert page.call("replay_models", settings=page.settings | typed) == {
        "target": "HuggingFaceTB/SmolLM2-135M-Instruct",
        "drafter": "demo-dspark",
        "changed": ["block size 4", "selector off"],
    }
    usual = page_with({})
    assert usual.call("replay_models", settings=usual.settings)["changed"] == []
