"""What the app answers its page, without a browser."""

import json
import re

import pytest

import tracing
from dflash2 import UserError
from tests.builders import lengths, trace
from tracing.bundled.assets import asset
from tracing.bundled.gallery import example
from tracing.format.files import parse
from tracing.format.trace import dumps, snapshot
from tracing.report import view
from tracing.report.palette import CAUSE_COLOURS, COLOURS
from tracing.request.options import resolve
from tracing.runs import library
from tracing.runs.tables import cache, pages, shards, trace_set
from tracing.runs.tables.paged_trace import PagedTrace
from tracing.ui import form
from tracing.ui.calls import CALLS
from tracing.ui.site import Site
from tracing.ui.workspace import People

# The browser stores the settings under a name that holds this text, as 510316f wrote it.
RELEASED_DEFAULTS = (
    '{"target":"HuggingFaceTB/SmolLM2-135M-Instruct","drafter":"demo","revision":"",'
    '"drafter_revision":"","device":"auto","dtype":"auto","drafter_dtype":"","overrides":"",'
    '"ablate":"","engine":"transformers","server":"","timeout":"600","temperature":"0",'
    '"top_p":"1","top_k":"0","min_p":"0","presence_penalty":"0","frequency_penalty":"0",'
    '"repetition_penalty":"1","stop":"","seed":"0","max_new_tokens":"128","block_size":"",'
    '"verify":"","selector":true,"draft_sampling":"probabilistic","system":"","reasoning":"",'
    '"raw":false,"template_args":""}'
)


def caller(**site):
    workspace = People(Site(**site)).workspace("")
    return lambda name, **given: json.loads(view.encode(CALLS[name](workspace, **given)))


def whole(source):
    return view.encode(view.whole(PagedTrace(trace_set.open_set(source))))


def test_a_long_trace_is_shown_from_cached_pages_as_it_is_from_memory(run, monkeypatch):
    monkeypatch.setattr(pages, "LONG_STEPS", 10)
    path = example("japanese").save(run / "long.json.gz")
    tracing.doctor(path)
    with monkeypatch.context() as patch:
        patch.setattr(shards, "load", None)
        assert whole(path) == whole(example("japanese"))
        opened = PagedTrace(trace_set.open_set(path))
    cache.forget(run)
    assert opened.page(1).steps == example("japanese").steps[8:16]


def test_a_growing_answer_sends_each_step_once_and_ends_as_the_whole():
    final, texts = example("japanese"), []
    for count in (*range(0, len(final.steps), 3), len(final.steps)):
        partial = snapshot(final.model_copy(update={"steps": final.steps[:count]}))
        texts += view.growing(partial, len(texts))["outline"]["texts"]
        assert len(parse(dumps(partial)).steps) == count == len(texts)
    outline = json.loads(whole(final))["outline"]
    assert texts == outline["texts"]
    assert (outline["prefill"] + "".join(map("".join, texts))).startswith(final.output.text[:-1])


def test_an_app_that_only_views_deletes_nothing_and_runs_nothing():
    library.save(example("code"), "Code", "abc")
    call = caller(view_only=True)
    for name, given in (
        ("delete", {"id": "abc"}),
        ("run", {"text": "x", "earlier": [], "settings": {}}),
        ("check", {"scope": "abc"}),
    ):
        with pytest.raises(UserError, match="only views"):
            call(name, **given)
    with pytest.raises(UserError, match="Only a saved run"):
        caller()("delete", id="example-code")
    assert [run["id"] for run in call("runs")["saved"]] == ["abc"]


def test_what_the_app_was_started_with_opens_under_one_id_each_time(run, tmp_path):
    files = tuple(sorted(run.iterdir())[:2])
    for given, count in ((files, 2), ((run,), 4), ((tmp_path,), 4)):
        start = caller(given=given)("site")["start"]
        assert caller(given=given)("trace", scope=f"{start}:2")["traces"] == count


def test_a_run_that_changes_on_disk_is_read_again(run):
    call = caller(given=(run,))
    start = call("site")["start"]
    assert call("trace", scope=start)["head"]["steps"] == 3
    trace(lengths([1] * 5)).save(run / "0000.json")
    assert call("trace", scope=start)["head"]["steps"] == 5


@pytest.mark.parametrize("name", ["fault", "sampling", "dspark", "plain"])
def test_restored_settings_are_those_that_the_trace_was_made_with(name):
    site, run = Site(), example(name).run
    values = form.form(site)["defaults"] | caller()("request", scope=f"example-{name}")["settings"]
    options = form.options(site, values)
    assert options.models.drafter == (run.drafter.name if run.drafter else "none")
    assert options.models.overrides == {k: run.drafter_settings[k] for k in run.checkpoint_settings}
    assert {
        key: options.flat()[key] for key in run.sampling.model_dump()
    } == run.sampling.model_dump()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"temperature": "0,7"}, "`temperature` must be a number"),
        ({"max_new_tokens": ""}, "`max_new_tokens` is empty"),
        ({"drafter": " "}, "`drafter` is empty"),
        ({"overrides": "oops"}, "KEY=VALUE"),
    ],
)
def test_a_setting_that_cannot_be_read_is_never_guessed(change, message):
    with pytest.raises(UserError, match=message):
        form.options(Site(), form.form(Site())["defaults"] | change)


def test_the_form_gives_back_the_options_that_the_app_was_started_with():
    options = resolve(
        {"temperature": 0.25, "seed": 2**63 - 1, "overrides": {"a": [1, 2]}, "raw": True}
    )
    site = Site(options=options)
    assert form.options(site, form.form(site)["defaults"]) == options


def test_the_forms_defaults_keep_the_name_under_which_a_release_stored_the_settings():
    defaults = form.defaults(Site())
    assert defaults.pop("quantize") == "none"  # `storeName` in app/settings.js leaves it out
    assert json.dumps(defaults, separators=(",", ":")) == RELEASED_DEFAULTS


def test_charts_lattices_and_styles_share_one_palette():
    script = asset("viewer", "common", "palette.js").read_text("utf-8")
    styles = dict(
        re.findall(
            r"--lens-(\w+): (#\w+)", asset("viewer", "styles", "base.css").read_text("utf-8")
        )
    )
    assert all(f'{name}: "{colour}"' in script for name, colour in COLOURS.items())
    assert all(styles.get(name, colour) == colour for name, colour in COLOURS.items())
    causes = re.findall(r'"?([a-z][a-z ]+)"?: \{ colour: COLOURS\.(\w+)', script)
    assert {cause: COLOURS[name] for cause, name in causes} == CAUSE_COLOURS
