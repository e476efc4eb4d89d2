"""The plan's figures against meters: never below the peak, and not far above it."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from dflash2.model.drafter import Drafter
from dflash2.model.target import Target
from dflash2.training import trainer
from dflash2.training.answers import generate_answers, read_answer
from dflash2.training.drafter_memory import DrafterMemory
from dflash2.training.recipe import as_method, default_config, drafter_to_train
from dflash2.training.target_ends import TargetEnds
from dflash2.training.target_memory import TargetMemory
from tests import tiny
from tests.dflash2.training.meters import RandomAnswers, allocated, trainer_of, training_on_meta
from tests.peak_memory import measured, published_pair
from tracing.features.selftest import shapes

pytestmark = pytest.mark.slow
NO_TOKENIZER = SimpleNamespace(added_tokens_decoder={})


@pytest.fixture(scope="module")
def published():
    return published_pair()


def assert_covers(planned, peak, at_most):
    print(f"planned {planned / 1e9:.3f} GB, peak {peak / 1e9:.3f} GB: {planned / peak:.2f}")
    assert peak <= planned <= at_most * peak


@pytest.mark.parametrize(("rows", "width"), [(128, 40), (32, 200), (2, 1100)])
def test_answering_at_the_published_shape(rows, width, published):
    target, drafter = published
    taps = drafter.config.target_layer_ids
    with measured() as meter:
        generate_answers(target, [[1] * width] * (rows - 1) + [[1] * (width - 9)], taps, 2)
    memory = TargetMemory(
        config=target.model.config, dtype=torch.bfloat16, taps=len(taps), fused_attention=True
    )
    need = memory.answering(rows, width, 2, rows)
    assert_covers(need.cache + need.one_pass, meter.peak, at_most=1.5)


def test_reading_a_logged_answer_at_the_published_shape(published):
    target, drafter = published
    taps = drafter.config.target_layer_ids
    with measured() as meter:
        read_answer(target, [1] * 1500, [1] * 500, taps)
    memory = TargetMemory(
        config=target.model.config, dtype=torch.bfloat16, taps=len(taps), fused_attention=True
    )
    need = memory.reading(2000, 2000)
    assert_covers(need.cache + need.one_pass, meter.peak, at_most=1.75)


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
@pytest.mark.parametrize("name", ["Qwen3.8", "Qwen3", "Muse Glimmer"])
def test_answering_on_a_small_real_target(name, attention):
    model = shapes.small_target(name).eval()
    model.set_attn_implementation(attention)
    prompts = [[1] * 300] * 7 + [[2] * 90]
    with allocated() as meter:
        generate_answers(Target(model), prompts, [0, 2], 8)
    memory = TargetMemory(
        config=model.config, dtype=torch.float32, taps=2, fused_attention=attention == "sdpa"
    )
    need = memory.answering(8, 300, 8, 8)
    assert_covers(need.cache + need.one_pass + need.host, meter.peak, at_most=2)


@pytest.mark.parametrize(
    ("shape", "answers", "tokens"),
    [
        ("new", 4, 256),
        ("new", 1, 8192),
        ("published", 4, 256),
        ("published", 2, 8192),
        ("dspark with its own tables", 4, 256),
    ],
)
def test_training_at_the_published_shape(shape, answers, tokens, published):
    target, drafter = published
    config = drafter.config
    start = None
    if shape == "new":
        config = default_config(target, NO_TOKENIZER, "dflash2")
    elif shape != "published":
        config = as_method(config, "dspark")
        with torch.device("meta"):
            start = Drafter(config, own_embedding=True, own_head=True)
    ends = Target(TargetEnds(target, with_head=start is None))
    store = RandomAnswers(config, tokens, "meta")
    with measured() as meter, training_on_meta():
        with torch.device("meta"):
            drafter = drafter_to_train(config, start)
        training = trainer_of(ends, drafter.to("meta"), store, answers)
        for _ in zip(range(2), training.run(), strict=False):
            training.held_out_acceptance()
    memory = DrafterMemory(
        config=config,
        start=start,
        target_dtype=torch.bfloat16,
        autocast=False,
        fused_attention=False,
    )
    planned = max(memory.step(answers, tokens, 32).device, memory.measuring(tokens).device)
    assert_covers(planned - memory.target_head, meter.peak, at_most=1.25)


@pytest.mark.parametrize("as_on_a_gpu", [False, True])
@pytest.mark.parametrize(("method", "tokens", "anchors"), [("dflash2", 66, 16), ("dspark", 700, 4)])
def test_training_a_small_real_drafter(method, tokens, anchors, as_on_a_gpu, monkeypatch):
    """`as_on_a_gpu` takes products in bfloat16, and attention that makes its scores."""
    monkeypatch.setattr(trainer, "fast_in_bf16", lambda device: as_on_a_gpu)
    target = Target(tiny.target(vocab=9000, hidden_size=64))
    config = default_config(target, NO_TOKENIZER, method)
    store = RandomAnswers(config, tokens, "cpu")
    memory = DrafterMemory(
        config=config,
        start=None,
        target_dtype=torch.float32,
        autocast=as_on_a_gpu,
        fused_attention=not as_on_a_gpu,
    )
    with sdpa_kernel(SDPBackend.MATH) if as_on_a_gpu else nullcontext(), allocated() as meter:
        training = trainer_of(target, drafter_to_train(config, None), store, 1, anchors)
        for _ in zip(range(2), training.run(), strict=False):
            pass
    need = memory.step(1, tokens, anchors)
    assert_covers(need.device - memory.target_head, meter.peak, at_most=1.75)
