"""A program written against a release keeps working."""

import gzip
import json
import re

import pytest

from tests.released import observe
from tests.released.conftest import RELEASE
from tracing.engines.vllm import protocol
from tracing.request.options import resolve

SURFACE = json.loads((RELEASE / "surface.json").read_text())
FIGURES = json.loads(gzip.decompress((RELEASE / "figures.json.gz").read_bytes()))
# The release's intervals were too narrow, and its speed counted the warm-up.
CORRECTED = re.compile(r"interval$|^low$|^high$|^tokens_per_second$")
# Required in the release. `compare` now takes any number of runs, and `export --lesson` no trace.
ANY_NUMBER = [None, True, False, "None"]
WIDENED = {"compare": {"b": ANY_NUMBER}, "export": {"traces": ANY_NUMBER}}


def test_python_names_take_their_parameters_in_the_same_places():
    now = observe.signatures()
    for name, then in SURFACE["signatures"].items():
        by_place = [p for p in then if p[1] == "POSITIONAL_OR_KEYWORD"]
        assert now[name][: len(by_place)] == by_place, name
        assert [p for p in then if p not in now[name]] == [], name
        added = [p for p in now[name] if p not in then and p[1] != "VAR_KEYWORD"]
        assert [p for p in added if p[2] == "required"] == [], name


def test_options_keep_their_names_and_defaults():
    assert resolve(SURFACE["options"]).flat() == resolve({}).flat()


def test_commands_keep_their_flags():
    now = observe.flags()
    for name, then in SURFACE["flags"].items():
        assert {word: now[name].get(word) for word in then} == then | WIDENED.get(name, {}), name
        assert [word for word, how in now[name].items() if word not in then and how[2]] == []


def test_results_keep_their_fields_columns_and_keys(stored):
    now = observe.results()
    for name, then in SURFACE["results"].items():
        assert [item for item in then if item not in now[name]] == [], name
        if name.startswith("columns"):
            assert now[name][: len(then)] == then, name


def test_the_doctor_keeps_its_codes():
    source = "".join(p.read_text("utf-8") for p in (observe.ROOT / "tracing").rglob("*.py"))
    assert [code for code in SURFACE["doctor codes"] if f'"{code}"' not in source] == []


def test_the_vllm_flags_and_the_app_keep_their_names():
    import gradio

    from app import demo

    assert isinstance(demo, gradio.Blocks)
    assert (protocol.WORKER_EXTENSION, protocol.MIDDLEWARE, protocol.ROUTE) == (
        "tracing.engines.vllm.worker.Tap",
        "tracing.engines.vllm.route.TraceRoute",
        "/v1/dflash2-lens",
    )


def as_released(paths):
    """An example that has been recorded again since is kept as the release had it."""
    return [str(kept) if (kept := RELEASE / "replaced" / path).exists() else path for path in paths]


def assert_holds(now, then, place=()):
    if isinstance(then, dict):
        for key in (key for key in then if not CORRECTED.search(key)):
            assert_holds(now[key], then[key], (*place, key))
    elif isinstance(then, list):
        assert len(now) == len(then), place
        for index, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, (*place, index))
    else:
        assert now == (pytest.approx(then) if isinstance(then, float) else then), place


@pytest.mark.parametrize(("paths", "then"), FIGURES["sets"], ids=range(len(FIGURES["sets"])))
def test_analyses_give_the_released_figures(paths, then, monkeypatch):
    monkeypatch.chdir(observe.ROOT)
    now = observe.figures(as_released(paths))
    now["doctor"] = [row for row in now["doctor"] if row["code"] in SURFACE["doctor codes"]]
    assert_holds(now, then)


@pytest.mark.parametrize(("paths", "then"), FIGURES["pairs"], ids=range(len(FIGURES["pairs"])))
def test_comparisons_give_the_released_figures(paths, then, monkeypatch):
    monkeypatch.chdir(observe.ROOT)
    assert_holds(observe.answer("compare", *as_released(paths)), then)
