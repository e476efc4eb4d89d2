"""What the functions take as runs, and how their results show in a notebook."""

import tracing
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
