"""A program written against a release finds the same names."""

import ast
import pkgutil
from importlib.util import find_spec
from pathlib import Path

import gradio
import pytest

import tracing
from tests.released import observe
from tests.released.commands import JOBS, PAIR, status_of, working_in
from tests.released.releases import NEWEST, for_every_release
from tests.released.stock_server import responses_in, stock_server
from tracing.request.options import resolve


@for_every_release
def test_python_names_take_their_parameters_in_the_same_places(release):
    now = observe.signatures()
    for name, then in release.surface["signatures"].items():
        by_place = [parameter for parameter in then if parameter[1] == "POSITIONAL_OR_KEYWORD"]
        assert now[name][: len(by_place)] == by_place, name
        assert [parameter for parameter in then if parameter not in now[name]] == [], name
        assert required(now[name]) <= required(then), name


def required(parameters):
    return {
        name
        for name, kind, default in parameters
        if default == "required" and kind != "VAR_KEYWORD"
    }


@for_every_release
def test_options_keep_their_defaults(release):
    assert resolve(release.surface["options"]).flat() == resolve({}).flat()


@for_every_release
def test_python_takes_every_option_by_name(release, stored):
    spelt_out = tracing.record("one", **release.surface["options"] | PAIR)
    assert spelt_out.fingerprint() == tracing.record("one", **PAIR).fingerprint()


def as_typed(flags):
    """Name the positional arguments by their places, since nobody types their names."""
    positional = [word for word in flags if not word.startswith("-")]
    return {
        positional.index(word) if word in positional else word: traits
        for word, traits in flags.items()
    }


@for_every_release
def test_commands_keep_their_flags(release):
    """One may come to repeat, or cease to be needed. No new one is needed."""
    flags_now = observe.flags()
    for command, flags_then in release.surface["flags"].items():
        now = as_typed(flags_now[command])
        for flag, (was_switch, repeated, was_needed, old_default) in as_typed(flags_then).items():
            is_switch, repeats, is_needed, default = now.pop(flag)
            assert (is_switch, default) == (was_switch, old_default), (command, flag)
            assert repeats or not repeated, (command, flag)
            assert was_needed or not is_needed, (command, flag)
        assert [flag for flag, (_, _, is_needed, _) in now.items() if is_needed] == [], command


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    NEWEST.unpack(folder)
    with working_in(folder):
        return observe.results()


@for_every_release
def test_results_keep_their_fields_columns_and_keys(release, results):
    for name, then in release.surface["results"].items():
        assert [item for item in then if item not in results[name]] == [], name
        if name.startswith("columns"):
            assert results[name][: len(then)] == then, name


@pytest.mark.slow
def test_the_selftest_keeps_its_keys():
    assert set(observe.selftest_keys()) >= set(NEWEST.surface["selftest keys"])


def test_the_app_keeps_its_name():
    assert isinstance(pkgutil.resolve_name("app.demo"), gradio.Blocks)


@pytest.mark.parametrize(
    "name", ["tracing.engines.vllm.worker.Tap", "tracing.engines.vllm.route.TraceRoute"]
)
def test_the_two_vllm_flags_name_classes(name):
    """The worker can only be imported beside vLLM, so its classes are read from its source."""
    module, _, class_name = name.rpartition(".")
    source = ast.parse(Path(find_spec(module).origin).read_bytes())
    assert class_name in [node.name for node in source.body if isinstance(node, ast.ClassDef)]


def test_a_server_is_asked_at_the_released_route(stored):
    with stock_server(responses_in(stored / "served.jsonl")) as server:
        assert status_of(JOBS["collection"], "--server", server.url, "--out", "new") == 0
    assert "/v1/dflash2-lens" in server.routes_asked
