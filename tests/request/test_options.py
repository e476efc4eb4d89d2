"""An option is declared once, and nothing drops one in silence."""

import json
import shutil
import subprocess
import sys

import pytest
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.testclient import TestClient

import tracing
from dflash2 import Settings, UserError
from tests import servers
from tests.builders import RUN
from tests.conftest import ROOT
from tracing.engines.interface import silent
from tracing.engines.vllm import protocol, remote
from tracing.engines.vllm.route import TraceRoute
from tracing.format.trace import Run
from tracing.request.models import Models

NEW_OPTION = """
    zest: float = option(0.5, "Sampling", "Made up.", label="Zest", least=0, most=2, vllm="pep")
"""
USE = """
import json, tracing
from dflash2 import Settings
from tracing.cli.main import main
from tracing.engines.vllm.protocol import sampling_arguments
from tracing.ui.form import form
from tracing.ui.site import Site

def status(*words):
    try:
        main(["trace", "--target", "target", "--drafter", "drafter", "--device", "cpu",
              "--max-new-tokens", "20", *words])
    except SystemExit as ended:
        return ended.code

resume = ("--prompts", "prompts.txt", "--out", "prompt-folder")
one = ("--prompt", "one", "--out", "t.json", "--zest")
statuses = [status(*one, "3"), status(*one, "2"), status(*resume, "--zest", "0"), status(*resume)]
print(json.dumps([
    statuses,
    [tracing.load(name).run.sampling.zest for name in ("t.json", "prompt-folder/0000.json")],
    sampling_arguments(Settings(zest=2))["pep"],
    [form(Site())["defaults"][x["name"]] for x in form(Site())["fields"] if x["label"] == "Zest"],
]))
"""


@pytest.mark.slow
def test_one_new_line_gives_the_flag_the_field_the_trace_and_vllms_parameter(tmp_path):
    shutil.copytree(ROOT / "tests/released/35d8de0/files", tmp_path, dirs_exist_ok=True)
    source = shutil.copytree(ROOT / "dflash2", tmp_path / "dflash2") / "settings.py"
    place = "\n    def __post_init__"
    source.write_text(source.read_text().replace(place, NEW_OPTION + place))
    done = subprocess.run([sys.executable, "-c", USE], cwd=tmp_path, capture_output=True, text=True)
    assert "zest must be from 0 to 2" in done.stderr and "other settings (--zest)" in done.stderr
    assert json.loads(done.stdout.splitlines()[-1]) == [[2, 0, 2, 0], [2, 0.5], 2, ["0.5"]]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"settings": {"min_q": 1}}, "does not know min_q"),
        ({"tools": []}, "does not know tools"),
        ({"settings": {"block_size": 3}}, "drafts 7 tokens a step"),
        ({"settings": {"selector": False}}, "cannot turn the selector off"),
        ({"settings": {"temperature": 1, "draft_sampling": "greedy"}}, "samples its drafts"),
    ],
)
def test_the_route_refuses_what_it_would_not_honour(body, message, monkeypatch):
    async def engine(self, client):
        return Run(**RUN, slots=7), 99

    monkeypatch.setattr(TraceRoute, "_engine", engine)
    app = Starlette(middleware=[Middleware(TraceRoute)])
    app.state.engine_client = None
    reply = TestClient(app).post(protocol.ROUTE, json={"token_ids": [1], "settings": {}} | body)
    assert reply.status_code == 400 and message in reply.json()["error"]


def test_an_option_that_an_older_server_would_drop_is_refused_here(pair, monkeypatch):
    monkeypatch.setattr(remote, "_FIRST_OPTIONS", set(remote._FIRST_OPTIONS) - {"top_k"})
    described = json.dumps({"run": RUN, "context": 99}).encode()
    with servers.static({protocol.ROUTE: described}) as address:
        engine = remote.ServerEngine(Models(target=pair["target"], server=address), silent)
        assert engine.describe(Settings(top_p=0.5)).sampling.top_p == 0.5
        with pytest.raises(UserError, match="server does not know the option `top_k`"):
            engine.describe(Settings(top_k=5))


def test_ngram_lookup_is_traced_replayed_and_set_like_any_drafter(cli, pair, tmp_path):
    options = pair | {"drafter": "ngram", "max_new_tokens": 40, "overrides": {"max_ngram": 2}}
    trace = tracing.record("abcabcabc", **options)
    assert (trace.run.method, trace.run.drafter_settings["max_ngram"]) == ("ngram", 2)
    assert tracing.check(trace).verdict == "identical" and any(s.path for s in trace.steps)
    assert [s.path for s in tracing.replay(trace).steps] == [s.path for s in trace.steps]
    assert not {"error", "warning"} & set(tracing.doctor(trace).severity)
    words = ["trace", "--target", pair["target"], "--drafter", "ngram", "--prompt", "a", "--out"]
    assert "You can set block_size, min_ngram" in cli(
        *words, tmp_path / "t", "--set", "size=1", status=2
    )
