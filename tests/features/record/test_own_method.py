"""Recording a user's own method, from a file or as an object."""

import hashlib
import linecache
import runpy
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from textwrap import dedent

import numpy as np
import pytest
import torch

import dflash2
import tracing
from dflash2 import UserError
from dflash2.hooks import HOOK_POINTS
from tests import tiny
from tests.conftest import ROOT, slow_but
from tests.features.whatif.test_exact import real, simulated
from tracing.engines.method_source import source_hash
from tracing.engines.model_cache import MODELS
from tracing.format.failure import RunFailed
from tracing.format.trace import dumps
from tracing.request.options import options_from, resolve
from tracing.request.own_method import OwnMethod, with_own_method

HYBRID = f"{ROOT / 'docs' / 'hybrid.py'}:Hybrid"


@pytest.fixture(autouse=True)
def own_search_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def record(pair):
    def record_with(drafter, **options):
        return tracing.record("one", **pair | {"drafter": drafter} | options)

    return record_with


@pytest.fixture
def write(tmp_path):
    def write_file(text, name="mine.py"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(dedent(text).lstrip())
        return path

    return write_file


def first_path(trace):
    return trace.steps[0].path


def test_a_file_is_traced_by_name_and_hash_and_without_its_folder(record, write, tmp_path):
    file = write("def draft(tokens, slots, token=1, table=__file__):\n    return [token]\n")
    trace = record(f"{file}:draft", overrides={"token": 9})
    assert (trace.run.method, trace.run.drafter.name) == ("own", "mine.py:draft")
    assert trace.run.drafter.hash == hashlib.sha256(file.read_bytes()).hexdigest()
    assert trace.run.drafter_settings == {"token": 9, "table": "mine.py"}
    assert first_path(trace) == [9]
    assert str(tmp_path).encode() not in dumps(trace)
    assert tracing.load(trace.save(tmp_path / "trace.json")).steps == trace.steps
    assert trace.output == record("none").output


def test_an_edit_is_read_at_the_next_run_and_the_target_stays(record, write, pair):
    write("TOKEN = 1", "token_table.py")
    source = """
        from __future__ import annotations
        from dataclasses import dataclass

        @dataclass
        class Mine:
            count: int = 1

            def __call__(self, tokens, slots):
                import token_table
                return [token_table.TOKEN] * min(slots, self.count)

        if __name__ == "__main__":
            raise SystemExit
    """
    drafter = f"{write(source)}:Mine"
    traces = [record(drafter)]
    target = MODELS._engine.target
    write("TOKEN = 2", "token_table.py")
    traces.append(record(drafter))
    write(source.replace("int = 1", "int = ("))
    with pytest.raises(UserError, match=r"line \d+ of mine.py: SyntaxError"):
        record(drafter)
    write(source.replace("int = 1", "int = 2"))
    traces.append(record(drafter))
    assert list(map(first_path, traces)) == [[1], [2], [2, 2]]
    assert len({trace.run.drafter.hash for trace in traces}) == 3
    assert MODELS._engine.target is target


def test_files_of_one_name_in_two_folders_each_get_their_own_siblings(record, write):
    source = "from sibling import TOKEN\ndef draft(tokens, slots):\n    return [TOKEN]"
    for token in (1, 2, 1):
        write(f"TOKEN = {token}", f"{token}/sibling.py")
        assert first_path(record(f"{write(source, f'{token}/mine.py')}:draft")) == [token]


def test_an_edit_within_a_folder_of_modules_is_read(record, write):
    file = write("from parts import table\ndef draft(tokens, slots):\n    return [table.TOKEN]")
    write("not Python", "parts/unused.py")
    for token in (1, 2):
        write(f"TOKEN = {token}", "parts/table.py")
        assert first_path(record(f"{file}:draft")) == [token]


def test_a_file_as_windows_saves_it_runs(record, tmp_path):
    file = tmp_path / "my method.py"
    file.write_bytes("def draft(tokens, slots):  # é\r\n    return [4]\r\n".encode("utf-8-sig"))
    assert first_path(record(f"{file}:draft")) == [4]


def test_a_drive_letter_is_part_of_the_path():
    method = with_own_method({"drafter": r"C:\Users\me\mine.py:draft"})["drafter"]
    assert method == "mine.py:draft"
    assert str(method.file).endswith(r"C:\Users\me\mine.py")
    assert not isinstance(with_own_method({"drafter": r"C:\drafter"})["drafter"], OwnMethod)


FINE = "def draft(tokens, slots):\n    return []\nNUMBER = 3\n"


@pytest.mark.parametrize(
    ("source", "name", "options", "words"),
    [
        (FINE, ":drift", {}, "nothing named “drift”. The file defines draft."),
        (FINE, "", {}, "Write mine.py:NAME. The file defines draft."),
        (FINE, ".py:draft", {}, "There is no file"),
        (FINE, ":NUMBER", {}, "must be a function of `tokens` and `slots`"),
        ("x = 1\nimport not_there", ":draft", {}, "line 2 of mine.py: ModuleNotFoundError"),
        ("class A:\n def __init__(self, n): pass", ":A", {}, "line 2 of mine.py: TypeError"),
        ("x = 1\ndef draft(:", ":draft", {}, "line 2 of mine.py: SyntaxError"),
        (FINE, ":draft", {"overrides": {"n": 1}}, "has no setting “n”"),
        (FINE, ":draft", {"ablate": "convolution"}, "can be ablated"),
        (FINE, ":draft", {"drafter_dtype": "bfloat16"}, "would change nothing"),
        (FINE, ":draft", {"engine": "vllm"}, "vLLM and servers cannot run"),
    ],
)
def test_what_cannot_run_is_refused(record, write, source, name, options, words):
    with pytest.raises(UserError) as refusal:
        record(f"{write(source)}{name}", **options)
    assert words in str(refusal.value)


def test_a_server_is_refused_before_it_is_asked():
    with pytest.raises(UserError, match="vLLM and servers cannot run"):
        resolve(with_own_method({"drafter": "mine.py:draft", "server": "unused"}))


def test_a_failure_keeps_the_steps_so_far_and_the_users_exception(record):
    calls = []

    def tires(tokens, slots):
        calls.append(slots)
        return [1][: 1 // (len(calls) < 3)]

    with pytest.raises(
        RunFailed, match=r"tires\(\) failed at line \d+ of test_own_method"
    ) as failed:
        record(tires)
    assert len(failed.value.trace.steps) == 2
    assert isinstance(failed.value.__cause__.__cause__, ZeroDivisionError)


@pytest.mark.parametrize("method", ["own", "dflash2"])
def test_a_trace_never_causes_a_file_to_be_run(record, write, tmp_path, monkeypatch, method):
    monkeypatch.chdir(tmp_path)
    file = write("open('ran', 'w').close()\n" + FINE)
    trace = record(f"{file}:draft")
    Path("ran").unlink()
    trace.run.method = method
    for name in ("mine.py:draft", f"{file}:draft"):
        trace.run.drafter.name = name
        with pytest.raises(UserError, match="never"), MODELS.engine(options_from(trace, {})):
            pass
        with pytest.raises(UserError):
            tracing.replay(trace)
        assert tracing.check(trace).verdict == "identical"
    assert not Path("ran").exists()


def test_objects_of_one_name_are_told_apart_and_pass_for_no_built_in(record):
    def made_with(token):
        def ngram(tokens, slots):
            return [token]

        return ngram

    traces = [record(made_with(token)) for token in (1, 2, 1)]
    assert list(map(first_path, traces)) == [[1], [2], [1]]
    assert traces[0].run.drafter.name == "ngram()"
    hashes = [trace.run.drafter.hash for trace in traces]
    assert hashes[0] == hashes[2] != hashes[1]


@dataclass
class Repeats:
    token: int = 1

    def __call__(self, tokens, slots):
        return [self.token]


def test_the_settings_of_a_class_an_instance_and_a_partial_are_recorded(record):
    function = partial(lambda tokens, slots, token: [token], token=5)
    for trace in (record(Repeats, overrides={"token": 5}), record(Repeats(5)), record(function)):
        assert (first_path(trace), trace.run.drafter_settings) == ([5], {"token": 5})
    with pytest.raises(UserError, match="Name its class instead"):
        record(Repeats(), overrides={"token": 5})


@pytest.mark.parametrize(("temperature", "q"), [(0, [0, 1, 0]), (1, [0.5, 0.3, 0.2])])
def test_candidates_are_recorded_best_first_and_q_if_drafts_are_sampled(record, temperature, q):
    def method(tokens, slots):
        return dflash2.Draft.of([4], [[3, 4, 5]], q=[[0.2, 0.3, 0.5]])

    step = record(method, temperature=temperature).steps[0]
    assert (step.candidates, step.q) == ([[5, 4, 3]], [q])


def test_a_trace_keeps_settings_but_neither_data_nor_folders(record):
    given = {
        "separator": ("/", "/"),
        "weights": (r"C:\Users\me\table.npy", "table.npy"),
        "hub": ("someone/model", "someone/model"),
        "size": (np.int64(3), 3),
        "table": (dict.fromkeys(range(1000)), "<dict>"),
        "nested": ([[[1]]], [["<list>"]]),
    }
    settings = {name: value for name, (value, _) in given.items()}
    trace = record(partial(lambda tokens, slots, **others: [], **settings), overrides={"k": 1})
    kept = {name: recorded for name, (_, recorded) in given.items()}
    assert trace.run.drafter_settings == kept | {"k": 1}


CELL = """
from dataclasses import dataclass
import torch
TOKEN = 1
def helper():
    return [TOKEN]
@dataclass
class Mine:
    @torch.no_grad()
    def __call__(self, tokens, slots):
        return self.ask()
    @staticmethod
    def ask():
        return helper()
"""


def test_the_hash_follows_a_notebooks_cells_and_is_unknown_at_a_prompt(record, monkeypatch):
    def defined(source, kept=True):
        name = f"<cell-{len(linecache.cache)}>" if kept else "<stdin>"
        if kept:  # as IPython does
            entry = (len(source), None, source.splitlines(keepends=True), name)
            monkeypatch.setitem(linecache.cache, name, entry)
        names = {"__name__": "notebook"}
        exec(compile(source, name, "exec"), names)
        return OwnMethod.of_object(names["Mine"]())

    monkeypatch.setitem(sys.modules, "notebook", type(sys)("notebook"))
    edits = [("", ""), ("TOKEN = 1", "TOKEN = 2"), ("[TOKEN]", "[TOKEN, 1]"), ("ask()", "ask( )")]
    hashes = [source_hash(defined(CELL.replace(*edit))) for edit in edits]
    assert None not in hashes and len(set(hashes)) == len(edits)
    assert source_hash(defined(CELL + "unrelated = 1")) == hashes[0]
    trace = record(defined(CELL, kept=False))
    assert (trace.run.drafter.hash, first_path(trace)) == (None, [1])


def without_timings(trace):
    return [step.model_dump(exclude={"timings"}) for step in trace.steps]


@pytest.mark.parametrize("temperature", [0, 0.8])
@pytest.mark.parametrize("name", slow_but("dspark", ["dflash2", "dflash", "dspark", "target"]))
def test_a_wrapped_drafter_takes_the_steps_that_it_takes_alone(record, folders, name, temperature):
    folder = str(folders / name)
    never_looks_up = {"drafter": folder, "match": 64}
    wrapped = record(HYBRID, overrides=never_looks_up, temperature=temperature)
    alone = record(folder, temperature=temperature)
    assert without_timings(wrapped) == without_timings(alone)
    assert wrapped.run.block_size == alone.run.block_size
    assert wrapped.run.drafter_settings["wrapped_weights"] == [alone.run.drafter.hash]


def test_a_wrapped_drafter_follows_the_targets_precision_and_its_own_files(record, tmp_path):
    folder = tmp_path / "drafter"
    traces = []
    for seed in (1, 2):
        dflash2.save_drafter(tiny.drafter(seed=seed), folder)
        traces.append(record(HYBRID, overrides={"drafter": str(folder)}, dtype="bfloat16"))
    wrapped = MODELS._engine.proposer.method.fallback
    assert {weight.dtype for weight in wrapped._proposer.drafter.parameters()} == {torch.bfloat16}
    assert first_path(traces[0]) != first_path(traces[1])
    assert traces[0].run.drafter_settings != traces[1].run.drafter_settings


def test_the_function_in_the_docs_runs(record, write):
    page = (ROOT / "docs" / "own-method.md").read_text(encoding="utf-8")
    source = page.split("```python")[1].partition("```")[0]
    assert runpy.run_path(write(source))["copy"]([1, 2, 3, 4, 5, 1, 2], 2) == [3, 4]
    trace = record(f"{write(source)}:copy", overrides={"match": 1}, max_new_tokens=40)
    assert any(step.path for step in trace.steps)


def test_the_example_and_a_function_run_in_the_bare_loop(folders):
    example = runpy.run_path(ROOT / "docs" / "hybrid.py")["Hybrid"]
    model = tiny.target()
    prompt = [5, 6, 5, 6]
    for method in (example(1, folders / "dflash2"), Repeats()):
        settings = dflash2.Settings(max_new_tokens=12)
        commits = list(dflash2.generate(dflash2.Target(model), method, prompt, settings))
        assert any(commit.path for commit in commits)
        assert tiny.emitted(commits) == tiny.reference(model, prompt, 12)


def test_a_wrapped_drafter_of_another_target_is_refused(record):
    with pytest.raises(UserError, match=r"line \d+ of hybrid.py: The drafter does not fit"):
        record(HYBRID)


@pytest.mark.slow
@pytest.mark.demo
@pytest.mark.parametrize(
    "prompt",
    [
        "Write a Python class with a getter and a setter for name and age.",
        "Repeat this sentence twice, then explain it: The quick brown fox jumps over the lazy dog.",
    ],
)
def test_the_examples_real_steps_equal_what_ifs_hybrid(prompt):
    options = {"max_new_tokens": 80, "device": "cpu"}
    own = tracing.record(prompt, drafter=HYBRID, **options)
    bundled = tracing.record(prompt, **options)
    assert own.output == bundled.output
    assert real(own) == simulated(bundled, "hybrid") != real(bundled)
    shapes = {(len(step.candidates[0]), step.scores is not None) for step in own.steps}
    assert shapes == {(1, False), (16, True)}


def test_hooks_see_each_step_and_are_left_as_they_were(record, pair):
    hooks = dflash2.Hooks()
    paths = []
    layers = []
    with (
        hooks.attach("draft", lambda draft: paths.append(draft.path.tolist())),
        hooks.attach("layer", layers.append),
    ):
        before = hooks.observers()
        trace = record(pair["drafter"], hooks=hooks)
        assert hooks.observers() == before
    assert paths == [step.path for step in trace.steps]
    assert layers
    assert without_timings(trace) == without_timings(record(pair["drafter"]))


@pytest.mark.parametrize("point", [HOOK_POINTS[1], HOOK_POINTS[-1]])
def test_a_hooks_exception_reads_as_the_users(record, pair, point):
    hooks = dflash2.Hooks()
    words = rf"^Your hook on “{point}” failed at line \d+ of test_own_method.py: KeyError"
    with hooks.attach(point, lambda value: {}["x"]), pytest.raises(RunFailed, match=words):
        record(HYBRID, overrides={"drafter": pair["drafter"], "match": 64}, hooks=hooks)


def test_hooks_are_refused_where_they_would_not_be_called(record):
    with pytest.raises(UserError, match="Only the transformers engine calls hooks"):
        record("ngram", hooks=dflash2.Hooks(), engine="vllm")
    with pytest.raises(UserError, match=r"must be a dflash2\.Hooks"):
        record("ngram", hooks=print)
