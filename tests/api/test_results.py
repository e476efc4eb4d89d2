"""What the functions take as runs, and how their results show in a notebook."""

import dataclasses

from IPython.lib.pretty import pretty

import tracing
from tests.conftest import INPUTS
from tracing.bundled.assets import asset

WORKLOAD = asset("examples", "workload")


def test_a_dict_names_the_runs():
    dflash2, lookup = WORKLOAD / "dflash2", WORKLOAD / "lookup"
    named = tracing.scoreboard({"Theirs": dflash2, "Mine": lookup})["runs"]
    assert list(named["name"]) == ["Theirs", "Mine"]
    unnamed = tracing.scoreboard(dflash2, lookup)["runs"]
    assert named.drop(columns="name").equals(unnamed.drop(columns="name"))


def test_a_run_may_be_a_generator_of_files():
    folders = [WORKLOAD / "dflash2", WORKLOAD / "lookup"]
    generators = [iter(sorted(folder.glob("*.json.gz"))) for folder in folders]
    assert tracing.compare(*generators).difference == tracing.compare(*folders).difference


def test_a_notebook_shows_a_result_with_one_field_a_line():
    log = INPUTS / "vllm-ngram.log"
    results = [
        tracing.summarize(WORKLOAD / "dflash2"),
        tracing.compare(WORKLOAD / "dflash2", WORKLOAD / "lookup"),
        tracing.engine_counters(log),
        tracing.compare(log, log),
    ]
    for result in results:
        shown = [line.strip().partition("=")[0] for line in pretty(result).splitlines()[1:-1]]
        assert shown == [field.name for field in dataclasses.fields(result)]
