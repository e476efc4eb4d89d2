"""The bundled workload: what it holds, and that it is enough for exact what-if."""

import gzip
import re
import subprocess
import sys
from dataclasses import replace
from unittest import mock

import pytest

import tracing
from tests.conftest import ROOT
from tests.page import Page
from tracing.bundled import gallery, workload
from tracing.bundled.assets import asset
from tracing.bundled.workload import WORKLOAD
from tracing.features.whatif.kept import kept_for
from tracing.features.whatif.policies import parse_policy
from tracing.runs import library
from tracing.runs.folder import HEADER
from tracing.runs.tables.trace_set import open_set
from tracing.stats.costs import Costs

FOLDER = asset("examples", workload.FOLDER)
IDS = [run.id for run in WORKLOAD]


def test_it_takes_at_most_8_mb():
    assert sum(file.stat().st_size for file in FOLDER.rglob("*") if file.is_file()) <= 8_000_000


def test_each_run_answers_the_listed_prompts_with_the_same_text():
    answers = set()
    for bundled, run in zip(WORKLOAD, library.workload(), strict=True):
        traces = [tracing.load(file) for file in sorted(run.path.glob("*.json.gz"))]
        asked = [{"prompt": trace.prompt.text} | trace.prompt.tags for trace in traces]
        assert asked == workload.tagged_prompts()
        assert {(trace.kind, trace.status) for trace in traces} == {("run", "complete")}
        assert {trace.run.drafter.name for trace in traces} == {bundled.drafter}
        assert run.acceptance_length == tracing.summarize(run.id).acceptance_length
        assert max(Costs.parse(run.settings["costs"]).verify) == workload.WIDEST_TIMED
        answers.add(tuple(trace.output.text for trace in traces))
    assert len(answers) == 1  # drafting is lossless


def test_it_holds_no_path_of_the_machine_that_recorded_it():
    texts = [file.read_bytes() for file in FOLDER.glob(f"*/{HEADER}")]
    texts += [gzip.decompress(file.read_bytes()) for file in FOLDER.glob("*/*.json.gz")]
    assert len(texts) == 3 * 13
    for text in texts:
        assert not re.search(rb"/(home|tmp|work|root|Users|var|opt|mnt)/", text)


@pytest.mark.parametrize("run_id", IDS)
def test_its_lattices_give_the_recorded_steps_and_lack_no_usual_policy(run_id):
    frames = tracing.whatif(run_id, exact=True)
    assert frames["policies"].steps[0] == len(tracing.steps(run_id))
    page = Page(view_only=True)
    for scope in (run_id, f"{run_id}:1", f"{run_id}:12"):
        assert page.call("exact", scope=scope)["missing"] == []


def test_a_block_with_only_its_visited_rows_serves_no_run_of_that_size():
    traces = open_set(WORKLOAD[0].path)
    run = traces.headers[0].run
    assert kept_for(traces, 0, run, [parse_policy("block:4")])[3] is not None
    shorter = run.model_copy(update={"slots": 3})
    assert kept_for(traces, 0, shorter, [parse_policy("tree:7")]) == {3: None}


def test_the_commands_take_its_ids_and_need_no_torch():
    script = f"""
import sys
from tracing.cli.main import main

ids = {IDS}
for words in (["show", ids[0]], ["compare", *ids], ["whatif", ids[0], "--exact"]):
    try:
        main(words)
    except SystemExit as ended:
        assert not ended.code, words
assert "torch" not in sys.modules
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    assert "95% interval" in printed


@pytest.mark.demo
@pytest.mark.slow
def test_a_smaller_block_takes_the_steps_of_a_real_run():
    file = WORKLOAD[0].path / "0000.json.gz"
    prompt = workload.tagged_prompts()[0]["prompt"]
    real = tracing.record(prompt, block_size=4, max_new_tokens=workload.MAX_NEW_TOKENS)
    page = Page(view_only=True)
    shown = page.call("policy_outline", scope=f"{IDS[0]}:1", policy="block:4")
    assert real.output.text == tracing.load(file).output.text
    assert shown["outline"]["lengths"] == [len(step.emitted) for step in real.steps]


@pytest.mark.demo
@pytest.mark.slow
def test_the_examples_command_records_it_again(cli, tmp_path):
    """With one prompt and no gallery, which takes a twentieth of the time."""
    short_example = replace(gallery.EXAMPLES[0], name="short", options={"max_new_tokens": 2})
    with (
        mock.patch.object(gallery, "EXAMPLES", [short_example]),
        mock.patch.object(workload, "PROMPTS", {"maths": workload.PROMPTS["maths"][:1]}),
    ):
        cli("examples", "--out", tmp_path)
    for run in WORKLOAD:
        folder = tmp_path / workload.FOLDER / run.name
        again = tracing.load(folder / "0000.json.gz")
        bundled = tracing.load(run.path / "0000.json.gz")
        assert [step.path for step in again.steps] == [step.path for step in bundled.steps]
        assert Costs.parse(library.runs_in(folder)[0].settings["costs"]).draft
    lattices = {file.name for file in (tmp_path / workload.FOLDER).glob("lattices/*")}
    assert len(lattices) >= 10
    assert lattices <= {file.name for file in FOLDER.glob("lattices/*")}
