"""The published pair on the cards that people own, planned from its configs alone."""

import shlex
import sys

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, DynamicCache

import tracing
from dflash2 import Target, UserError, generate, save_drafter
from dflash2.errors import DoesNotFit
from dflash2.loading import placement, quantization
from dflash2.loading.memory_plan import WANTED_CONTEXT
from dflash2.loading.target_loader import TargetLoader
from dflash2.loading.working_memory import cache_sizes, pass_bytes
from dflash2.training.target_memory import TargetMemory
from tests import tiny
from tests.peak_memory import measured, published_pair
from tracing.engines.interface import silent
from tracing.engines.planning import drafter_sizes, plan_loading
from tracing.features.selftest import checkpoints, shapes
from tracing.request.models import Models

CPU = torch.device("cpu")
CUDA_CONTEXT = 0.75  # GiB of a card that are not free once PyTorch has started on it


@pytest.fixture(scope="module")
def published_folders(tmp_path_factory):
    folders = checkpoints.write_configs(*shapes.with_depth(64), tmp_path_factory.mktemp("pair"))
    return dict(zip(("target", "drafter"), map(str, folders), strict=True))


@pytest.fixture
def plan_on(published_folders, gpus):
    """Plans the published pair on a card of so many GiB."""

    def plan(gibibytes, **changes):
        gpus(gibibytes - CUDA_CONTEXT)
        return plan_loading(Models(**published_folders | changes), silent)[1]

    return plan


@pytest.mark.parametrize(
    ("card", "quantize", "embedding_on_cpu"),
    [(24, "4bit", True), (48, "4bit", False), (48, "8bit", False), (80, "none", False)],
)
def test_what_the_readme_says_runs_on_each_card(card, quantize, embedding_on_cpu, plan_on):
    plan = plan_on(card, quantize=quantize)
    assert (plan.needs.tokens, plan.needs.embedding_on_cpu) == (8000, embedding_on_cpu)
    assert plan.placement.get("embedding_on_cpu", False) == embedding_on_cpu
    assert plan.needs.total <= (card - CUDA_CONTEXT) * 2**30


def test_the_parts_of_the_plan_by_arithmetic(plan_on):
    """The target has 24.35 billion linear weights, and 248,320 x 5,120 in its head."""
    needs = plan_on(24, quantize="4bit").needs
    head = 248_320 * 5120 * 2
    assert needs.target == pytest.approx(24.35e9 * 4.127 / 8 + head, rel=2e-3)
    assert needs.drafter == 2 * 1_924_404_480
    state = 48 * (48 * 128 * 128 * 4 + 10_240 * 4 * 2)
    assert needs.target_cache == 1.25 * 8000 * 16 * 2 * 4 * 256 * 2 + state
    assert needs.rollback >= 8 * state


@pytest.mark.slow
def test_the_plan_covers_what_decoding_holds_at_the_published_shapes(plan_on):
    needs = plan_on(80).needs
    planned = needs.target_cache + needs.drafter_cache + needs.rollback + needs.one_pass
    target, drafter = published_pair()
    with measured() as meter:
        commits = generate(target, drafter, [0] * (WANTED_CONTEXT - 64))
        for _ in range(3):
            next(commits)
    assert planned / 2 < meter.peak <= planned


def test_a_card_with_less_room_gets_a_shorter_context(plan_on):
    assert plan_on(22.5, quantize="4bit").needs.tokens == 1000


@pytest.mark.parametrize(
    ("card", "given", "changes"),
    [
        (24, {}, {"quantize": "4bit"}),
        (48, {}, {"quantize": "4bit"}),
        (24, {"quantize": "8bit"}, {"quantize": "4bit"}),
        (24, {"dtype": "float32"}, {"dtype": "bfloat16", "quantize": "4bit"}),
        (80, {"dtype": "float32"}, {"dtype": "bfloat16"}),
        (16, {}, {}),
    ],
)
def test_a_refusal_names_options_that_do_fit(card, given, changes, plan_on):
    with pytest.raises(DoesNotFit) as refused:
        plan_on(card, **given)
    assert refused.value.changes == changes
    assert ("8bit" in str(refused.value)) == (card == 48)
    if changes:
        promised = placement.gigabytes(plan_on(card, **given | changes).needs.total)
        assert f"({promised} GB for 8,000 tokens)" in str(refused.value)


def test_the_advice_needs_no_bitsandbytes_and_says_how_to_get_it(plan_on, monkeypatch):
    monkeypatch.setattr(quantization, "is_bitsandbytes_available", lambda: False)
    monkeypatch.setitem(sys.modules, "bitsandbytes", None)
    with pytest.raises(UserError, match=r"fit with `quantize='4bit'`.*pip install"):
        plan_on(24)


def test_the_refusal_comes_before_the_download_and_its_command_runs(
    cli, hub, pair, tmp_path, monkeypatch
):
    target = tiny.target(intermediate_size=4096, max_position_embeddings=32)
    asked = hub({"own/target": tiny.files(tiny.saved(target, tmp_path / "target"))})
    names = {"target": "own/target", "drafter": pair["drafter"], "device": "cpu"}
    needs = plan_loading(Models(**names, dtype="bfloat16"), silent)[1].needs
    monkeypatch.setattr(placement, "free_bytes", lambda device: needs.total - 10_000)
    words = [word for name, value in names.items() for word in (f"--{name}", value)]
    out = tmp_path / "a trace.json"
    words += ["--dtype", "float32", "--raw", "--prompt", "It's", "--max-new-tokens", 4]
    error = cli("trace", *words, "--out", out, status=2)
    assert not [path for path in asked if path.endswith(".safetensors")]
    program, *command = shlex.split(error.splitlines()[-1])
    cli(*command)
    run = tracing.load(out).run
    assert (program, run.dtype, run.target.quantize) == ("dflash2-lens", "bfloat16", "4bit")


@pytest.mark.parametrize("tables", [(), ("embed_tokens",), ("embed_tokens", "lm_head")])
def test_a_drafters_own_tables_are_counted_before_they_are_downloaded(tables, hub, tmp_path):
    folder = tmp_path / "drafter"
    save_drafter(tiny.drafter(vocab=4096), folder)
    tensors = {name: x.clone() for name, x in load_file(folder / "model.safetensors").items()}
    for name in tables:
        tensors[f"{name}.weight"] = torch.zeros(4096, tiny.HIDDEN, dtype=torch.bfloat16)
    save_file(tensors, folder / "model.safetensors")
    asked = hub({"own/drafter": tiny.files(folder)})
    config = tiny.target(vocab=4096).config
    for source in ("own/drafter", str(folder)):
        counted = drafter_sizes(Models(drafter=source), config, CPU).weights
        assert counted == 4 * sum(tensor.numel() for tensor in tensors.values())
    assert not [path for path in asked if path.endswith(".safetensors")]


def test_a_tied_embedding_cannot_leave_its_head(tmp_path):
    tiny.saved(tiny.target(tie_word_embeddings=True), tmp_path)
    assert TargetLoader(tmp_path, CPU, torch.float32).footprint.embedding is None


@pytest.mark.parametrize("kind", ["gemma4", "gemma3n", "mamba2", "rwkv", "gpt2", "deepseek_v3"])
def test_configs_whose_layers_differ_or_lack_attention_are_planned(kind):
    config = AutoConfig.for_model(kind)
    has_attention = kind not in ("mamba2", "rwkv")
    assert (cache_sizes(config, torch.bfloat16).attention_bytes(1000) > 0) == has_attention
    assert 1e8 < pass_bytes(config, torch.bfloat16, 1000) < 2e9
    training = TargetMemory(config=config, dtype=torch.bfloat16, taps=2, fused_attention=True)
    assert training.answering(2, 100, 100, 2).one_pass > 0


@pytest.mark.parametrize("kind", ["llama", "sliding", "hybrid", "muse", "gpt2"])
def test_a_caches_size_is_that_of_transformers_own(kind):
    model = tiny.target(kind)
    cache = DynamicCache(config=model.config)
    Target(model).forward(torch.ones(1, 40, dtype=torch.long), cache, (), keep=1)
    held = sum(2 * layer.keys.nbytes for layer in cache.layers if hasattr(layer, "keys"))
    assert held <= cache_sizes(model.config, torch.float32).attention_bytes(40) <= 1.2 * held
