"""The app runs the method that it was started with, and no other."""

import json
from contextlib import suppress

import pytest

import tracing
from tests.page import Refused
from tests.ui.test_private_names import TELLTALE, all_of_a_trace, assert_private
from tests.users_methods import MethodFile
from tracing.engines.model_cache import MODELS
from tracing.request.own_method import with_own_method

PROMPT = "abcabcabd"


@pytest.fixture
def methods(pair, tmp_path):
    return MethodFile(tmp_path / f"a {TELLTALE} lab", pair["drafter"], f"{TELLTALE}.py")


@pytest.fixture
def started_with(methods, pair, page_with):
    return lambda name, **site: page_with(
        with_own_method(pair | {"drafter": methods[name]}), **site
    )


def run(page, **settings):
    job = page.job("run", text=PROMPT, earlier=[], settings=page.settings | settings)
    return job["address"]["run"]


def widest_draft(page, scope):
    return max(len(step["path"]) for step in page.call("page", scope=scope, number=0)["steps"])


@pytest.mark.parametrize("site", [{}, {"password": "secret"}])
@pytest.mark.parametrize("started", [None, "repeat"])
def test_a_typed_drafter_runs_no_file(started, site, methods, started_with, pair, page_with):
    page = started_with(started, **site) if started else page_with(pair, **site)
    typed = [methods["other"], methods["repeat"], f"{TELLTALE}.py:other", str(methods.path)]
    for drafter in [*typed, "other()"]:
        with pytest.raises(Refused):
            run(page, drafter=drafter)
    assert not methods.was_run()


@pytest.mark.parametrize("started", [None, "repeat"])
@pytest.mark.parametrize("claimed", ["own", "dflash2"])
def test_an_uploaded_trace_runs_no_file(
    claimed, started, methods, started_with, pair, page, tmp_path, prompts
):
    trace = tracing.record(PROMPT, **pair | {"drafter": methods["other"]})
    trace.run.method = claimed
    trace.run.drafter.name = methods["other"]
    MODELS.free()
    methods.was_run()
    page = started_with(started) if started else page
    scope = page.open(trace.save(tmp_path / "upload.json"))
    list(all_of_a_trace(page.call, scope))
    page.job("check", scope=scope)
    reused = page.settings | page.call("request", scope=scope)["settings"]
    page.call("open_files", paths=[page.upload(prompts)])
    jobs = {
        "run": {"text": PROMPT, "earlier": [], "settings": reused},
        "run_file": {"name": prompts.name, "settings": reused},
        "replay_log": {"prompt": PROMPT, "answer": "abc", "settings": reused},
        "replay": {"scope": scope, "settings": reused},
        "draft_everywhere": {"scope": scope, "more": methods["other"], "settings": reused},
        "probe": {"scope": scope},
        "look_inside": {"scope": scope, "step": 0},
        "ablate": {"scope": scope, "part": "convolution"},
    }
    for name, arguments in jobs.items():
        with pytest.raises(Refused):
            page.job(name, **arguments)
    with suppress(Refused):  # an address holds policies
        page.call("exact", scope=scope, more=methods["other"], policy=methods["other"])
    assert not methods.was_run()


def test_what_if_says_how_to_start_the_app_for_a_method(methods, pair, page, tmp_path):
    trace = tracing.record(PROMPT, **pair | {"drafter": methods["repeat"]})
    scope = page.open(trace.save(tmp_path / "upload.json"))
    obstacle = page.call("exact", scope=scope)["obstacle"]
    assert "--drafter FILE.py:NAME (given when the app starts)" in obstacle


def test_each_run_uses_the_file_as_it_is_then(methods, started_with):
    page = started_with("repeat")
    first = run(page)
    methods.edit("REPEATS = 3", "REPEATS = 2")
    second = run(page, **page.call("request", scope=first)["settings"])
    assert [widest_draft(page, scope) for scope in (first, second)] == [3, 2]
    versions = [page.listed(scope)["differs"][-1] for scope in (first, second)]
    assert versions[0] != versions[1] and versions[0].startswith("version ")

    page.job("draft_everywhere", scope=first, more="", settings=page.settings)
    cautions = page.call("exact", scope=first)["figures"]["cautions"]
    assert "has changed" in json.dumps(cautions)

    line = methods.edit("return [tokens[-back]]", "return [1 / 0]")
    with pytest.raises(Refused, match=f"line {line} of {TELLTALE}.py: ZeroDivisionError"):
        run(page)


def test_a_policys_steps_keep_their_shapes(started_with):
    page = started_with("Mixed")
    scope = run(page)
    page.job("draft_everywhere", scope=scope, more="", settings=page.settings)
    recorded = page.call("page", scope=scope, number=0)["steps"]
    simulated = page.call("policy_page", scope=scope, policy="chain", number=0)["steps"]

    def shapes(steps):
        return [(step.get("candidates"), "unary" in step, "scores" in step) for step in steps]

    assert shapes(simulated) == shapes(recorded)
    assert len({len((step.get("candidates") or [[]])[0]) for step in recorded}) == 3


def test_a_visitor_runs_the_method_and_learns_nothing_of_its_file(methods, started_with):
    page = started_with("repeat", password="secret")
    scope = run(page)
    assert page.call("trace", scope=scope)["head"]["about"].startswith("repeat()")
    seen = [page.call("site"), page.call("runs"), *all_of_a_trace(page.call, scope)]

    line = methods.edit("return [tokens[-back]]", "return [open(__file__ + '.data')]")
    with pytest.raises(Refused, match=f"line {line} of \\(private file\\)") as failed:
        run(page)
    failed_run = page.call("runs")["saved"][0]["id"]
    seen += [str(failed.value), page.call("trace", scope=failed_run)]
    methods.path.unlink()
    with pytest.raises(Refused, match="There is no file") as missing:
        run(page)
    for value in [*seen, str(missing.value)]:
        assert_private(value)


def test_the_app_does_not_start_without_the_file(cli, tmp_path):
    assert "There is no file" in cli("serve", "--drafter", f"{tmp_path}/absent.py:f", status=2)
