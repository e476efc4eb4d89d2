"""Keys of a drafter's config that SGLang or vLLM reads, and the authors' package does not."""

import pytest
import torch
from transformers.models.gemma.modeling_gemma import GemmaRMSNorm

import tracing
from dflash2 import Settings, Target, UserError, generate, load_drafter, save_drafter
from dflash2.loading.assumptions import read_checkpoint
from dflash2.loading.layouts import read_config, write_config
from dflash2.model.norm import Norm
from dflash2.training.recipe import initial_drafter
from tests import tiny
from tests.dflash2.test_oracle import SMALL, assert_same_lattices, run_both


def paths(drafter):
    commits = generate(Target(tiny.target()), drafter, [1, 2, 3], Settings(max_new_tokens=8))
    return [commit.path for commit in commits]


def test_gemmas_norm_equals_the_authors_model_built_with_it(tmp_path, monkeypatch):
    """SGLang puts Gemma's norm in each of the six places where the authors have Qwen3's."""
    monkeypatch.setattr("dflash.model.Qwen3RMSNorm", GemmaRMSNorm)
    model = tiny.target("qwen3", SMALL)
    drafter = tiny.drafter(vocab=SMALL, selector_top_k=4, use_gemma_norm=True)
    save_drafter(drafter, tmp_path, torch.float32)
    assert_same_lattices(model, *run_both(model, tmp_path, [1, 5, 3, 7], 20))
    assert "use_gemma_norm" not in read_checkpoint(tmp_path).assumed


def test_gemmas_norm_keeps_a_small_weight_in_16_bits():
    ours = Norm(64, tiny.drafter(use_gemma_norm=True).config).bfloat16()
    theirs = GemmaRMSNorm(64).bfloat16()
    theirs.weight = ours.weight
    ours.weight.data.normal_(0, 0.003)
    rows = torch.randn(9, 64).bfloat16()
    assert torch.equal(ours(rows), theirs(rows))


@pytest.mark.parametrize("layout", ["authors", "speculators"])
def test_the_key_is_written_beside_the_backbones_and_only_if_it_is_on(layout):
    config = tiny.drafter(layout=layout, use_gemma_norm=True).config
    raw = write_config(config)
    assert raw.get("transformer_layer_config", raw)["use_gemma_norm"] is True
    assert read_config(raw).use_gemma_norm
    plain = config.overridden({"use_gemma_norm": False})
    assert "use_gemma_norm" not in f"{write_config(plain)} {plain.model_dump()}"


def test_a_variant_can_change_the_norm_and_leaves_the_original_alone():
    plain = tiny.drafter()
    gemma = tiny.drafter(use_gemma_norm=True)  # the same weights
    before = paths(plain)
    assert paths(plain.with_config(gemma.config)) == paths(gemma) != before
    assert paths(plain) == before


def test_training_starts_from_the_same_function_with_either_norm():
    target = Target(tiny.target())
    drafted = []
    for use_gemma_norm in (False, True):
        config = tiny.drafter(use_gemma_norm=use_gemma_norm).config
        torch.manual_seed(0)
        drafted.append(paths(initial_drafter(config, target, None).eval()))
    assert drafted[0] == drafted[1]
    start = tiny.drafter(use_gemma_norm=True)
    assert paths(initial_drafter(start.config, target, start).eval()) == paths(start)


@pytest.mark.parametrize("in_checkpoint", [False, True])
def test_an_overridden_norm_is_in_the_trace_and_in_its_replay(in_checkpoint, pair, tmp_path):
    save_drafter(tiny.drafter(use_gemma_norm=in_checkpoint), tmp_path, torch.float32)
    assert load_drafter(tmp_path, device="cpu").config.use_gemma_norm == in_checkpoint
    changes = {"drafter": tmp_path, "overrides": {"use_gemma_norm": not in_checkpoint}}
    trace = tracing.record("one", **pair | changes)
    assert trace.run.checkpoint_settings == {"use_gemma_norm": in_checkpoint}
    assert tracing.replay(trace).steps[0].candidates == trace.steps[0].candidates


@pytest.fixture
def raw():
    return write_config(tiny.drafter("dspark").config)


def test_sglangs_name_for_ropes_layout_overrules_the_other(raw):
    assert not read_config(raw | {"rope_is_neox_style": False}).is_neox_style
    assert read_config(raw | {"rope_is_neox_style": True, "is_neox_style": False}).is_neox_style


@pytest.mark.parametrize(
    ("key", "harmless", "harmful"),
    [
        ("dspark_block_size", 7, 5),
        ("dspark_markov_head_type", "vanilla", "gated"),
        ("dspark_markov_rank", 8, 0),
        ("dspark_noise_token_id", tiny.VOCAB - 1, 3),
        ("dspark_target_layer_ids", [0, 2], [1, 3]),
        ("dspark_draft_topk", None, 8),
        ("eagle_config", {}, {"use_aux_hidden_state": False}),
        ("text_config", None, {"is_causal": True}),
    ],
)
def test_a_key_is_refused_by_name_where_it_would_change_the_drafts(raw, key, harmless, harmful):
    assert read_config(raw | {key: harmless}) == read_config(raw)
    with pytest.raises(UserError, match=f"sets {key},"):
        read_config(raw | {key: harmful})


def test_a_rotary_width_other_than_the_heads_is_refused(raw):
    raw["rope_parameters"]["rope_dim"] = raw["head_dim"]
    assert read_config(raw).head_dim == 16
    raw["rope_parameters"]["rope_dim"] = 8
    with pytest.raises(UserError, match="sets rope_dim,"):
        read_config(raw)
