"""Nothing that a visitor can get holds any part of the path of the owner's models."""

import base64
import io
import json
import shutil
import time
from pathlib import Path
from typing import get_args

import pandas as pd
import pytest

import tracing
from tests import servers
from tests.page import Refused
from tests.visitor import Visitor
from tracing.bundled.gallery import example
from tracing.engines.pytorch import TransformersEngine
from tracing.format import disk
from tracing.format.trace import Model, dumps
from tracing.request.models import Models
from tracing.runs.tables import pages
from tracing.ui.calls.files import Format
from tracing.ui.private_names import PrivateNames

TELLTALE = "zebra"
PASSWORD = "secret"


@pytest.fixture
def private_pair(folders, tmp_path):
    """The tiny pair, in folders that each have the telltale word in their names."""
    root = tmp_path / f"a {TELLTALE} crossing, {TELLTALE}"
    return {
        "target": str(shutil.copytree(folders / "target", root / f"{TELLTALE}-7b")),
        "drafter": str(shutil.copytree(folders / "dflash2", root / f"{TELLTALE}-draft")),
        "device": "cpu",
        "max_new_tokens": 12,
    }


def assert_private(value):
    text = value if isinstance(value, str) else json.dumps(value)
    place = text.find(TELLTALE)
    assert place < 0, text[max(0, place - 200) : place + 100]


def downloaded(file):
    """Return a download's name and contents as text."""
    data = base64.b64decode(file["base64"])
    if file["name"].endswith(".parquet"):
        return file["name"] + repr(data) + pd.read_parquet(io.BytesIO(data)).to_csv()
    return file["name"] + data.decode()


def all_of_a_trace(call, scope):
    """Yield every view and every download of one trace."""
    for name in ("trace", "outline", "reports", "whatif", "request", "exact"):
        yield call(name, scope=scope)
    yield call("page", scope=scope, number=0)
    yield call("inside", scope=scope, step=0)
    for file_format in get_args(Format):
        yield downloaded(call("download", scope=scope, format=file_format))
    yield downloaded(call("download", scope=scope, format="json", steps="0:1"))
    yield downloaded(call("download", scope=scope, format="json", redact=True))


@pytest.mark.slow
def test_a_visitor_gets_no_path_from_a_real_app(private_pair, page_with, prompts, tmp_path):
    owner = page_with(private_pair)
    given = owner.run_file(prompts)
    owner.job("draft_everywhere", scope=f"{given}:1", more="", settings=owner.settings)
    assert TELLTALE in downloaded(owner.call("download", scope=f"{given}:1", format="json"))
    assert owner.settings["drafter"] == private_pair["drafter"]

    words = ("--target", private_pair["target"], "--drafter", private_pair["drafter"])
    folder = owner.workspace.store.find(given).path
    started = servers.app(
        tmp_path / "app",
        *(folder, *words, "--device", "cpu"),
        DFLASH2_LENS_PASSWORD=PASSWORD,
        DFLASH2_LENS_CACHE=str(disk.cache_folder()),
    )
    with started as app:
        visitor = Visitor(app.url, PASSWORD)
        call = visitor.call
        replies = [
            visitor.opener.open(app.url + route).read().decode() for route in ("/", "/config")
        ]
        job = visitor.run("one", max_new_tokens=200)
        growing = []
        while job["busy"]:
            replies.append(job)
            if job["address"]:
                scope = job["address"]["run"]
                growing.append(call("trace", scope=scope))
                replies.append(downloaded(call("download", scope=scope, format="json")))
            time.sleep(0.01)
            job = call("job")
        assert not job["failed"], job["text"]
        assert any(reply["head"]["running"] for reply in growing)

        own_run = job["address"]["run"]
        replies += [*growing, call("site"), call("runs"), call("whole_set", scope=given)]
        replies += [*all_of_a_trace(call, own_run), *all_of_a_trace(call, f"{given}:1")]
        replies.append(downloaded(call("download", scope=given, format="html")))
        replies.append(downloaded(call("download_hard", scopes=[given])))
        replies.append(call("compare", scopes=[f"{given}:1", own_run, "example-code"]))
        policy = call("exact", scope=f"{given}:1")["figures"]["picked"]  # the owner's lattices
        replies.append(call("policy_outline", scope=f"{given}:1", policy=policy))
        replies.append(call("policy_page", scope=f"{given}:1", policy=policy, number=0))
        for reply in replies:
            assert_private(reply)

        restored = visitor.form["defaults"] | call("request", scope=f"{given}:1")["settings"]
        assert restored["drafter"] == visitor.form["defaults"]["drafter"] == "(private drafter)"
        assert call("run", text="two", earlier=[], settings=restored)["id"] != job["id"]


def test_a_folder_named_by_a_bare_word_stays_out_of_every_message(
    private_pair, page_with, monkeypatch, tmp_path
):
    monkeypatch.chdir(next(tmp_path.glob(f"*{TELLTALE}")))
    bare = private_pair | {"target": f"{TELLTALE}-7b", "drafter": f"./{TELLTALE}-draft/"}
    page = page_with(bare, password=PASSWORD)
    asked = {"text": "one", "earlier": [], "settings": page.settings}
    with pytest.raises(Refused, match="listed pairs"):
        page.call(
            "run", **asked | {"settings": page.settings | {"drafter": private_pair["drafter"]}}
        )

    run = TransformersEngine.run

    def fail_after_a_step(engine, prompt, settings):
        advances = run(engine, prompt, settings)
        yield from (next(advances), next(advances))
        raise OSError(f"{engine.models.target}/model.safetensors is gone")

    monkeypatch.setattr(TransformersEngine, "run", fail_after_a_step)
    with pytest.raises(Refused, match=r"OSError: \(private target\)/model.safetensors is gone"):
        page.job("run", **asked)
    for reply in all_of_a_trace(page.call, page.call("job")["address"]["run"]):
        assert_private(reply)

    for file in ("draft/model.safetensors", "draft/config.json", "7b/config.json"):
        Path(f"{TELLTALE}-{file}").write_text("{")
        with pytest.raises(Refused) as refusal:
            page.job("run", **asked)
        assert_private(str(refusal.value))


def test_a_long_trace_is_private_for_visitors_and_whole_for_the_owner_from_one_cache(
    page_with, run, monkeypatch
):
    monkeypatch.setattr(pages, "LONG_STEPS", 10)
    trace = example("japanese").model_copy(deep=True)
    trace.run.target = Model(name=f"elsewhere/{TELLTALE}")
    trace.run.engine_args = {"offload_folder": f"{TELLTALE}/offload"}
    path = trace.save(run / "long.json")
    for password in (PASSWORD, None, PASSWORD):
        page = page_with({}, password=password, given=(path,))
        scope = page.call("site")["start"]
        about = page.call("trace", scope=scope)["head"]["about"]
        file = downloaded(page.call("download", scope=scope, format="json"))
        assert (TELLTALE in about, TELLTALE in file) == (not password, not password)


def test_a_visitors_own_upload_and_a_hubs_names_stay(page_with, tmp_path):
    page = page_with({}, password=PASSWORD)
    assert page.settings["drafter"] == "demo"
    trace = example("code").model_copy(deep=True)
    assert page.workspace.site.private_names.in_trace(trace) == trace
    trace.run.target.name = "/home/visitor/model"
    file = page.call("download", scope=page.open(trace.save(tmp_path / "x.json")), format="json")
    assert base64.b64decode(file["base64"]) == dumps(tracing.load(tmp_path / "x.json"))


def test_two_private_drafters_keep_two_names():
    names = PrivateNames(Models(drafter="/srv/a"))
    shown = [names.of_model("drafter", name) for name in ("/srv/b", "/srv/a", "/srv/b")]
    assert shown == ["(private drafter 2)", "(private drafter)", "(private drafter 2)"]


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Loading /srv/my models/a", "Loading (private drafter)"),
        ("/srv/my models/a/config.json is empty.", "(private drafter)/config.json is empty."),
        ("No file: '/root/.cache/hub/x.json'.", "No file: '(private path)'."),
        (r"C:\models\a cannot be read.", "(private path) cannot be read."),
        ("See ~/models/b.", "See (private path)."),
        (f"Looking for {Models().drafter_source}", "Looking for demo"),
        ("Qwen/Qwen3-4B, p / q, http://host:8000/v1/x and docs/vllm.md", None),
    ],
)
def test_a_message_loses_its_paths_and_nothing_else(message, shown):
    names = PrivateNames(Models(drafter="/srv/my models/a"))
    assert names.in_text(message) == (shown or message)
