"""The convolution's chapter: its words against its figures, and its figures against the model."""

from decimal import Decimal

import numpy as np
import pytest

import tracing
from tracing.bundled.assets import asset
from tracing.bundled.convolution import EXAMPLE, STEPS_FILE, ShownSteps, counts_by_set, shown_steps
from tracing.bundled.gallery import example
from tracing.engines.interface import silent
from tracing.engines.model_cache import MODELS
from tracing.features.lesson import convolution
from tracing.features.lesson.convolution_recording import save_convolution_steps
from tracing.request.options import resolve

SCENE = convolution.scene()
SHOWN = shown_steps()
ROUNDING = 0.0051


def likeliest(block):
    return [guesses[0]["token"] for guesses in block["guesses"]]


@pytest.mark.parametrize(
    ("guesses", "repeats", "skips"),
    [
        ("abcd", [], []),
        ("aacd", [1], [1]),
        ("aabc", [1], []),  # the last token is late, not left out
        ("acde", [], [1]),
        ("axcd", [], []),  # replaced
    ],
)
def test_what_counts_as_a_repeat_or_a_skip(guesses, repeats, skips):
    assert convolution.repeating_slots(list(guesses), list("abcd")) == repeats
    assert convolution.skipping_slots(list(guesses), list("abcd")) == skips


def test_a_pair_that_the_text_has_too_is_no_repeat():
    assert convolution.repeating_slots(list("a33b"), list("a33b")) == []


def test_the_chosen_step_repeats_and_skips_only_without_the_convolution():
    step = SCENE["mended"]
    slot = step["slot"]
    assert step["off"]["repeats"][0] == slot == step["off"]["right"]
    assert step["off"]["skips"]
    assert likeliest(step["off"])[slot] == likeliest(step["off"])[slot - 1]
    assert step["on"]["repeats"] == step["on"]["skips"] == []
    assert step["on"]["right"] > slot >= 1


def test_the_later_step_is_torn_between_a_repeat_and_the_right_token():
    step = SCENE["unmended"]
    slot = step["slot"]
    first, second = step["on"]["guesses"][slot]
    assert SHOWN.unmended.position > SHOWN.mended.position
    assert first["token"] == likeliest(step["on"])[slot - 1]
    assert second["token"] == step["wanted"][slot]
    assert second["p"] > first["p"] / 2


@pytest.mark.parametrize("setting", ["on", "off"])
def test_the_sums_add_up_as_they_are_shown(setting):
    channels = SCENE["mended"][setting]["channels"]
    assert len(channels) == 3
    for channel in channels:
        shown = {name: Decimal(f"{value:.2f}") for name, value in channel.items()}
        total = sum(shown[f"{of}_value"] * shown[f"{of}_weight"] for of in ("own", "neighbour"))
        assert abs(total - shown["mixed"]) < Decimal("0.005")
        assert (shown["neighbour_weight"] == 0) == (setting == "off")


def test_switched_off_the_two_slots_look_more_alike():
    step = SHOWN.mended
    for on, off in zip(step.on.channels, step.off.channels, strict=True):
        assert abs(off.own_value - off.neighbour_value) < abs(on.own_value - on.neighbour_value)
    apart_on, apart_off = (
        np.linalg.norm(np.subtract(block.states[step.slot + 1], block.states[step.slot]))
        for block in (step.on, step.off)
    )
    assert apart_off < apart_on


@pytest.mark.parametrize(
    ("name", "position", "block"),
    [
        ("arithmetic", SHOWN.mended.position, SHOWN.mended.on),
        ("ablated", SHOWN.mended.position, SHOWN.mended.off),
        ("arithmetic", SHOWN.unmended.position, SHOWN.unmended.on),
    ],
)
def test_the_guesses_are_those_of_the_examples_real_runs(name, position, block):
    step = next(step for step in example(name).steps if step.position == position)
    guessed = [[guess.token for guess in guesses] for guesses in block.guesses]
    assert guessed == [candidates[:2] for candidates in step.candidates]


def test_over_many_prompts_it_gives_fewer_repeats_and_more_tokens():
    assert [measured["name"] for measured in SCENE["sets"]] == [
        "100 maths questions",
        "40 general prompts",
    ]
    for measured in SCENE["sets"]:
        on = measured["on"]
        off = measured["off"]
        assert 0.1 < on["repeats"] < off["repeats"]  # fewer, but some remain
        assert measured["gainInterval"][0] > 0
        shown_gain = round(on["length"], 2) - round(off["length"], 2)
        assert f"{shown_gain:.2f}" == f"{measured['gain']:.2f}"


def test_the_gains_interval_agrees_with_a_bootstrap_over_prompts():
    counts = counts_by_set().gsm8k
    drawn = np.random.default_rng(0).integers(100, size=(4000, 100))
    tokens, on, off = (
        np.array(column)[drawn].sum(1)
        for column in (counts.tokens, counts.on.steps, counts.off.steps)
    )
    expected = np.quantile(tokens / on - tokens / off, [0.025, 0.975])
    assert SCENE["sets"][0]["gainInterval"] == pytest.approx(expected, abs=0.01)


@pytest.mark.demo
@pytest.mark.slow
@pytest.mark.parametrize(("setting", "ablate"), [("on", None), ("off", "convolution")])
def test_the_channels_are_the_models_own_in_a_real_run(setting, ablate):
    """Values and sums are read on both sides of the convolution, and weights from the file."""
    from safetensors.torch import load_file

    states = []
    sums = []
    with MODELS.pytorch(resolve({"ablate": ablate})) as engine:
        layer = engine.drafter.layers[SHOWN.layer]
    with (
        layer.post_attention_layernorm.register_forward_hook(lambda _, __, y: states.append(y)),
        layer.mlp.register_forward_pre_hook(lambda _, inputs: sums.append(inputs[0])),
    ):
        trace = tracing.record(example(EXAMPLE).prompt.text, max_new_tokens=16, ablate=ablate)
    index = [step.position for step in trace.steps].index(SHOWN.mended.position)
    rows = states[index][0, 0]
    row = SHOWN.mended.slot + 1

    tensors = load_file(asset("drafters", "dflash2", "model.safetensors"))
    prefix = f"layers.{SHOWN.layer}.mlp_conv"
    base = tensors[f"{prefix}.base_kernel"].float()[0]
    delta = (tensors[f"{prefix}.kernel_projection.weight"].float() @ rows[row]).view(2, 2, -1)[0]
    block = getattr(SHOWN.mended, setting)
    for channel in block.channels:
        number = channel.number
        own_weight, neighbour_weight = (base[:, number] + delta[:, number // 16]).tolist()
        expected = {
            "number": number,
            "own_value": rows[row, number].item(),
            "own_weight": own_weight,
            "neighbour_value": rows[row - 1, number].item(),
            "neighbour_weight": 0 if ablate else neighbour_weight,
            "mixed": sums[index][0, 0, row, number].item(),
        }
        assert channel.model_dump() == pytest.approx(expected, abs=ROUNDING)
    assert np.array(block.states) == pytest.approx(rows[:, :12].numpy(), abs=ROUNDING)


@pytest.mark.demo
@pytest.mark.slow
def test_recording_again_chooses_the_same_steps(tmp_path):
    save_convolution_steps(example(EXAMPLE), tmp_path, silent)
    again = ShownSteps.model_validate_json((tmp_path / STEPS_FILE).read_bytes())
    assert again.tokens == SHOWN.tokens
    for step, bundled in ((again.mended, SHOWN.mended), (again.unmended, SHOWN.unmended)):
        assert (step.position, step.slot) == (bundled.position, bundled.slot)
    chances = [guesses[0].p for guesses in again.mended.off.guesses]
    bundled_chances = [guesses[0].p for guesses in SHOWN.mended.off.guesses]
    assert chances == pytest.approx(bundled_chances, abs=0.011)
