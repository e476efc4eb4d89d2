"""The options that `help`, an editor and a notebook show, and the values that Python can give."""

import inspect
import pydoc
import runpy

import jedi
import numpy as np
import pytest
import torch
from IPython.core.completer import provisionalcompleter
from IPython.core.interactiveshell import InteractiveShell

import tracing
from tests.conftest import ROOT
from tracing.request.options import OPTIONS, resolve

ALL = {*OPTIONS, "published_settings"}


def options_of(function):
    return inspect.signature(function).parameters.keys() & ALL


def test_the_stub_is_current():
    written = runpy.run_path(ROOT / "docs" / "maintainers" / "make_stub.py")["stub"]()
    stored = (ROOT / "tracing" / "api" / "__init__.pyi").read_text(encoding="utf-8")
    assert stored == written, "Run `make docs`."


def test_a_function_that_takes_options_spells_them_out():
    for name in tracing.__all__:
        value = getattr(tracing, name)
        if inspect.isfunction(value) and "options" in inspect.signature(value).parameters:
            assert "device" in options_of(value), name


def test_help_explains_every_option():
    assert options_of(tracing.record) == options_of(tracing.record_many) == ALL
    shown = " ".join(pydoc.plain(pydoc.render_doc(tracing.record)).split())
    for name, option in OPTIONS.items():
        assert f"{name}: {option.help}" in shown
    assert "The most tokens that an answer may have. Default: 256." in shown
    assert "Default" not in tracing.replay.__doc__  # what it is not given stays the trace's own


@pytest.mark.parametrize(
    ("name", "taken", "not_taken"),
    [
        ("replay", {"selector", "drafter", "system"}, {"server", "draft_sampling"}),
        ("replay_many", {"block_size", "temperature"}, {"server", "draft_sampling"}),
        ("check", {"target", "engine_args"}, {"drafter", "overrides", "temperature"}),
        ("inside", {"drafter", "dtype"}, {"temperature", "system", "server"}),
        ("calibrate", {"target", "device"}, {"temperature", "system", "server"}),
        ("doctor", {"drafter", "overrides"}, {"temperature", "ablate", "server"}),
        ("whatif", {"drafter", "selector"}, {"temperature", "system", "server"}),
    ],
)
def test_a_function_offers_only_what_it_takes(name, taken, not_taken):
    offered = options_of(getattr(tracing, name))
    assert taken <= offered
    assert not not_taken & offered


@pytest.mark.slow
def test_an_editor_completes_the_options_from_the_files_alone():
    def completions(code):
        script = jedi.Script(f"import dflash2, tracing\n{code}", project=jedi.Project(ROOT))
        return {completion.name for completion in script.complete()}

    assert {f"{name}=" for name in ALL} <= completions("tracing.record('one', ")
    assert "temperature=" not in completions("tracing.check('one.json', ")
    assert "temperature=" in completions("dflash2.Settings(")
    assert "acceptance_length" in completions("tracing.summarize('one.json').")
    assert "fingerprint" in completions("tracing.record('one').")


@pytest.mark.parametrize("use_jedi", [True, False])
def test_a_notebook_completes_the_options(use_jedi, tmp_path):
    shell = InteractiveShell(ipython_dir=str(tmp_path), user_ns={"tracing": tracing})
    shell.Completer.use_jedi = use_jedi
    code = "tracing.record('one', top_"
    try:
        with provisionalcompleter():
            offered = {match.text for match in shell.Completer.completions(code, len(code))}
    finally:
        shell.cleanup()
    assert {"top_k=", "top_p="} <= offered


def test_numpy_integers_and_torch_names_are_options_like_any_other(pair):
    plain = {"block_size": 3, "seed": 5, "top_k": 4, "device": "cpu", "dtype": "float32"}
    special = {name: np.int64(plain[name]) for name in ("block_size", "seed", "top_k")}
    special |= {"device": torch.device("cpu"), "dtype": torch.float32}
    expected = tracing.record("one", temperature=1, **pair | plain)
    trace = tracing.record("one", temperature=1, **pair | special)
    assert trace.fingerprint() == expected.fingerprint()


def test_reasoning_takes_true_and_false():
    assert resolve({"reasoning": True}).reasoning == "on"
    assert resolve({"reasoning": False}).reasoning == "off"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"temprature": 1}, "There is no option “temprature”. Did you mean temperature?"),
        ({"colour": 1}, "There is no option “colour”. Choose from: target, drafter,"),
        ({"temperature": "0.7"}, "`temperature` must be a number, not the text “0.7”."),
    ],
)
def test_a_notebook_is_told_what_a_type_checker_would_have_found(options, message):
    with pytest.raises(tracing.UserError) as refusal:
        tracing.record("one", **options)
    assert str(refusal.value).startswith(message)
