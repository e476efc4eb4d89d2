"""The hooks within the drafter's layers, and ablations."""

from contextlib import ExitStack

import pytest
import torch
from dflash.model import DFlash2DraftModel, dflash_generate

from dflash2 import Hooks, Settings, Target, generate, save_drafter
from dflash2.hooks import LAYER_POINTS
from dflash2.known_text.layer_readings import look_inside
from dflash2.known_text.teacher_forcing import TeacherForcing
from dflash2.model import backbone, convolution
from dflash2.model.ablation import MeanFeatures
from dflash2.proposers.interface import as_proposer
from tests import tiny
from tracing.engines.ablated_proposer import proposer_without

PROMPT = list(range(3, 17))
SLIDING = {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 5}


def decode(drafter, hooks=None, count=12):
    target = Target(tiny.target())
    settings = Settings(max_new_tokens=count)
    return [(x.path, x.emitted) for x in generate(target, drafter, PROMPT, settings, hooks, ())]


def observed(drafter, count=12):
    hooks, readings = Hooks(), {point: [] for point in LAYER_POINTS}
    with ExitStack() as stack:
        for point in LAYER_POINTS:
            stack.enter_context(hooks.attach(point, readings[point].append))
        return decode(drafter, hooks, count), readings


@pytest.mark.parametrize("shape", [{}, SLIDING, {"is_causal": True, "conv_kernel_size": 3}])
def test_attention_and_layers_are_those_of_the_authors_model(shape, tmp_path, monkeypatch):
    save_drafter(ours := tiny.drafter(**shape), tmp_path, torch.float32)
    theirs, weights, outputs = DFlash2DraftModel.from_pretrained(tmp_path).eval(), [], []
    fused, calls = torch.nn.functional.scaled_dot_product_attention, []

    def spy(queries, keys, values, *more, **named):
        eye = torch.eye(keys.shape[-2]).expand(*keys.shape[:-1], -1)  # as values, it gives weights
        calls.append(fused(queries, keys, eye, *more, **named)[0])
        return fused(queries, keys, values, *more, **named)

    for layer in theirs.layers:
        layer.self_attn.register_forward_hook(lambda *_: weights.append(calls[-1]))
        layer.register_forward_hook(lambda _, given, out: outputs.append(out[0]))
    with monkeypatch.context() as patched:
        patched.setattr(torch.nn.functional, "scaled_dot_product_attention", spy)
        dflash_generate(theirs, tiny.target(), torch.tensor([PROMPT]), 12, None, 0.0)
    _, readings = observed(ours)
    for layer in range(2):
        attention = readings["attention"][layer].value
        torch.testing.assert_close(
            attention, weights[layer][..., -attention.shape[-1] :], atol=1e-5, rtol=0
        )
        rounding = 1e-5 * float(outputs[layer].abs().max())  # they reach the hundreds
        torch.testing.assert_close(
            readings["layer"][layer].value, outputs[layer], atol=rounding, rtol=0
        )


def test_observing_changes_nothing_and_costs_nothing_when_unused(monkeypatch):
    commits, readings = observed(tiny.drafter())
    assert [reading.layer for reading in readings["convolution"][:8]] == [0] * 4 + [1] * 4
    monkeypatch.setattr(backbone, "_weights", None)
    monkeypatch.setattr(convolution, "terms", None)
    assert decode(tiny.drafter(), Hooks()) == commits
    hooks = Hooks()
    with hooks.attach("layer", lambda x: x.value.zero_()), pytest.raises(RuntimeError):
        decode(tiny.drafter(), hooks)


def test_the_terms_are_each_taps_part_of_the_convolution():
    x = torch.randn(5, 8)
    base = torch.randn(3, 8)
    delta = torch.randn(5, 3, 2)
    terms = convolution.terms(x, base, delta)
    torch.testing.assert_close(terms.sum(1), convolution.convolve(x, base, delta))
    torch.testing.assert_close(terms[4, 2, :4], (base[2, :4] + delta[4, 2, 0]) * x[2, :4])


@pytest.mark.parametrize("method", ["dflash2", "dflash", "dspark"])
def test_the_last_layer_predicts_what_was_drafted(method):
    forcing = TeacherForcing(
        Target(tiny.target()), as_proposer(tiny.drafter(method)), PROMPT, 12, False
    )
    insides = look_inside(forcing, 12, 7)
    assert torch.equal(insides.logits[-1].argmax(-1), insides.draft.path)
    torch.testing.assert_close(insides.attention.sum(-1), torch.ones(2, 7))
    assert (insides.neighbour is None) == (method != "dflash2")


def test_without_the_convolution_no_slot_takes_from_its_neighbour():
    whole = tiny.drafter()
    ablated = proposer_without("convolution", tiny.drafter())
    for proposer, takes in ((as_proposer(whole), True), (ablated, False)):
        forcing = TeacherForcing(Target(tiny.target()), proposer, PROMPT, 12, True)
        assert bool(look_inside(forcing, 12, 7).neighbour.any()) == takes
    kernels = [x.layers[0].mlp_conv.base_kernel[:, 0] for x in (whole, ablated.drafter)]
    assert torch.equal(*kernels)


def test_a_layers_mean_does_not_depend_on_how_the_text_arrives():
    features = torch.randn(9, 6)
    whole = MeanFeatures([4, 7, 9], 7).put_in(features)
    parts = MeanFeatures([4, 7, 9], 7)
    torch.testing.assert_close(torch.cat(list(map(parts.put_in, features.split([1, 3, 5])))), whole)
    torch.testing.assert_close(whole[5, 2:4], features[1:6, 2:4].mean(0))
    assert torch.equal(whole[:, [0, 1, 4, 5]], features[:, [0, 1, 4, 5]])
