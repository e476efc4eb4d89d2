"""Choosing costs and policies without their syntax."""

import pytest

from dflash2.errors import UserError
from tracing.bundled.gallery import example
from tracing.features.lesson.costs import cost_model
from tracing.features.whatif.policies import parse_policy
from tracing.features.whatif.policy_menu import menu_for, spec_from_menu
from tracing.stats.cost_presets import PRESETS
from tracing.stats.costs import Costs


@pytest.mark.parametrize(("name", "requests"), [("gpu-idle", 1), ("gpu-busy", 32)])
def test_the_gpus_times_are_those_of_the_model_fitted_to_the_published_speeds(name, requests):
    model = cost_model()
    costs = Costs.parse(name)
    for tokens, ms in costs.verify.items():
        for_each_request = model["request"] + (tokens - 1) * model["verify"]
        assert ms == pytest.approx(model["weights"] + requests * for_each_request, rel=0.005)
    assert costs.draft == pytest.approx(model["drafting"], rel=0.005)


@pytest.mark.parametrize("preset", PRESETS, ids=lambda preset: preset.name)
def test_figures_that_rest_on_an_assumption_say_so(preset, cli):
    shown = cli("whatif", "example-prose", "--costs", preset.name, "--json")
    assert shown["recommendation"]["text"].startswith("If the assumed costs hold")
    assert "assumed, not measured" in shown["speed_note"]
    typed = cli("whatif", "example-prose", "--costs", shown["costs"], "--json")
    assert typed["policies"] == shown["policies"] and "assum" not in str(typed)


def test_the_command_offers_the_costs_that_come_with_a_run(cli):
    offered = cli("whatif", "example-workload-dflash2").split()[-1]
    assert Costs.parse(offered).draft > 0
    assert "comes with costs" not in cli("whatif", "example-code")


def test_a_mistyped_preset_lists_the_presets():
    with pytest.raises(UserError, match=r"cannot have “gpu”.*gpu-idle or gpu-busy"):
        Costs.parse("gpu")


def test_written_costs_can_be_read_again_however_slow_or_quick():
    costs = Costs({1: 12340.0, 8: 250000.0}, 0.00002)
    assert Costs.parse(str(costs)) == costs


@pytest.mark.parametrize("name", ["code", "dspark"])
@pytest.mark.parametrize("kind", ["verify", "block", "tree", "ngram"])
def test_the_menus_number_always_counts_drafts(name, kind):
    run = example(name).run
    assert parse_policy(spec_from_menu(kind, " 3 ", run)).drafts(run) == 3


@pytest.mark.parametrize("number", ["", "0", "8", "2.5", "three", "²"])
def test_a_wrong_number_is_told_its_range(number):
    with pytest.raises(UserError, match="a whole number from 1 to 7"):
        spec_from_menu("verify", number, example("code").run)


@pytest.mark.parametrize("method", ["dflash2", "ngram", "draft_model"])
def test_the_menu_offers_only_what_the_drafter_can_do(method):
    run = example("code").run.model_copy(update={"method": method})
    specs = [spec_from_menu(entry.kind, "2", run) for entry in menu_for(run)]
    assert all(parse_policy(spec).slots(run) for spec in specs)
    assert ("tree:2" in specs) == (method == "dflash2")
