"""A long prompt is read in chunks, and that changes neither the text nor the drafts."""

import pytest
import torch
import transformers
from torch.nn import functional as F

from dflash2 import Hooks, Settings, Target, chunks, generate
from dflash2.chunks import CHUNK_TOKENS
from dflash2.known_text.teacher_forcing import TeacherForcing, plain_logits
from dflash2.known_text.trials import foresight, read_once
from dflash2.model import attention
from dflash2.model.attention import MANY_KEYS, grouped_attention
from dflash2.proposers.dflash2 import DFlash2
from dflash2.proposers.draft_model import DraftModel
from dflash2.proposers.interface import as_proposer
from dflash2.proposers.ngram import NgramLookup
from dflash2.rollback import TargetState
from tests import tiny
from tests.long_prompts import PATHS, cache_bytes, context_bytes, kept_and_peak
from tests.peak_memory import published_pair
from tracing.features.selftest.shapes import with_depth, with_long_memory

COUNT = 10
SETTINGS = Settings(max_new_tokens=COUNT)
KINDS = ["llama", "sliding", "hybrid", "wrapped-hybrid", "muse", "gpt2"]
SMALL_CHUNK = 16
ORIGINAL_CONTEXT = 40
LONGROPE = {
    "rope_type": "longrope",
    "rope_theta": 1e4,
    "factor": 4.0,
    "original_max_position_embeddings": ORIGINAL_CONTEXT,
    "short_factor": [1.0] * 8,
    "long_factor": [4.0] * 8,
}
DYNAMIC_ROPE = {"rope_type": "dynamic", "rope_theta": 1e4, "factor": 4.0}
PROPOSERS = {
    "dflash2": lambda: as_proposer(tiny.drafter()),
    "dflash": lambda: as_proposer(tiny.drafter("dflash")),
    "dspark": lambda: as_proposer(tiny.drafter("dspark")),
    "window": lambda: as_proposer(
        tiny.drafter(layer_types=["sliding_attention"] * 2, sliding_window=20)
    ),
    "ablated": lambda: DFlash2(tiny.drafter(), ablated_layer=2),
    "ngram": NgramLookup,
    "draft model": lambda: DraftModel(model=Target(long_target("hybrid")), vocabulary=tiny.VOCAB),
}


@pytest.fixture
def small_chunks(monkeypatch):
    shrink(monkeypatch)


def shrink(monkeypatch):
    """Have a few tokens take the ways of a long text."""
    monkeypatch.setattr(chunks, "CHUNK_TOKENS", SMALL_CHUNK)
    monkeypatch.setattr(attention, "MANY_KEYS", SMALL_CHUNK)


def long_target(kind, **changes):
    return with_long_memory(tiny.target(kind, max_position_embeddings=2 * MANY_KEYS, **changes))


def prompt_of(length):
    return torch.randint(256, (length,), generator=torch.Generator().manual_seed(length)).tolist()


def passes_of(model):
    """A list that gets the number of tokens in each later pass of the model."""
    widths = []
    model.get_input_embeddings().register_forward_hook(
        lambda module, ids, rows: widths.append(rows.shape[1])
    )
    return widths


def drafts_of(target, proposer, prompt):
    drafts = []
    hooks = Hooks()
    with hooks.attach("draft", drafts.append):
        commits = list(generate(target, proposer, prompt, SETTINGS, hooks))
    return commits, drafts


def assert_text_is_generates(model, length):
    prompt = prompt_of(length)
    answer = tiny.reference(model, prompt, COUNT)
    assert len(set(answer)) > 3
    widths = passes_of(model)
    assert tiny.emitted(generate(Target(model), tiny.drafter(), prompt, SETTINGS)) == answer
    assert [int(row.argmax()) for row in plain_logits(Target(model), prompt, answer)] == answer
    return widths


@pytest.mark.parametrize("kind", KINDS)
def test_a_prompt_of_several_chunks_gives_the_text_of_generate(kind, small_chunks):
    widths = assert_text_is_generates(long_target(kind), 2 * SMALL_CHUNK + 1)
    assert widths[:3] == [SMALL_CHUNK, SMALL_CHUNK, 1]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["llama", "sliding", "hybrid", "gpt2"])
@pytest.mark.parametrize("beyond", [-1, 0, 1, 2, CHUNK_TOKENS + 1, MANY_KEYS])
def test_the_text_is_that_of_generate_round_the_edges_of_a_real_chunk(kind, beyond):
    widths = assert_text_is_generates(long_target(kind), CHUNK_TOKENS + beyond)
    assert widths[0] == max(widths) == min(CHUNK_TOKENS, CHUNK_TOKENS + beyond)


MAMBA_2 = {"mamba_n_heads": 8, "mamba_d_head": 8, "mamba_d_state": 8, "mamba_chunk_size": 8}
OTHER_KINDS = {
    "mamba": {},
    "falcon_mamba": {},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1, "use_mamba_kernels": False},
    "zamba": {"num_hidden_layers": 6, "attn_layer_period": 2, "attn_layer_offset": 1},
    "recurrent_gemma": {"attention_window_size": 8, "lru_width": 32},
    "mamba2": {"num_heads": 8, "n_groups": 1, "state_size": 8, "chunk_size": 8},
    "bamba": {"attn_layer_indices": [1], **MAMBA_2},
    "falcon_h1": {"mamba_d_ssm": 64, **MAMBA_2},
    "lfm2": {"full_attn_idxs": [1, 3]},
    "gemma3_text": {"sliding_window": 7},
    "llama4_text": {"attention_chunk_size": 12, "intermediate_size_mlp": 48, "floor_scale": 8},
}


@pytest.mark.parametrize(
    "kind",
    [
        kind if kind == "mamba" else pytest.param(kind, marks=pytest.mark.slow)
        for kind in OTHER_KINDS
    ],
)
def test_other_kinds_of_state_give_the_logits_of_a_single_pass(kind, small_chunks):
    """Some cannot go on from their state, and have to be read in one."""
    sizes = {"vocab_size": tiny.VOCAB, "hidden_size": 32, "intermediate_size": 48, "head_dim": 8}
    sizes |= {"num_hidden_layers": 4, "num_attention_heads": 4, "num_key_value_heads": 2}
    sizes |= {"initializer_range": 0.2} | OTHER_KINDS[kind]
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **sizes)
    model = transformers.AutoModelForCausalLM.from_config(config).eval().requires_grad_(False)
    prompt = prompt_of(2 * SMALL_CHUNK + 2)
    expected = model(torch.tensor([prompt]), use_cache=False).logits[0, -1]
    logits = next(plain_logits(Target(model), prompt, [0]))
    torch.testing.assert_close(logits, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("method", PROPOSERS)
@pytest.mark.parametrize(
    "length", [33, *(pytest.param(length, marks=pytest.mark.slow) for length in (16, 17, 31, 32))]
)
def test_the_drafts_are_those_of_a_single_pass(method, length, monkeypatch):
    target = Target(long_target("hybrid"))
    prompt = prompt_of(length - 2)
    prompt += prompt[1:2] * 2
    if method == "ngram":  # so that the lookup has a match in the first chunk
        prompt = [token % 4 for token in prompt]
        target.model.lm_head.weight[4:] = 0
    whole_commits, whole_drafts = drafts_of(target, PROPOSERS[method](), prompt)
    shrink(monkeypatch)
    commits, drafts = drafts_of(target, PROPOSERS[method](), prompt)
    assert drafts and commits == whole_commits
    for draft, whole in zip(drafts, whole_drafts, strict=True):
        torch.testing.assert_close(draft.unary, whole.unary, atol=1e-3, rtol=0)


def test_logits_and_features_are_whole_across_chunks(small_chunks, monkeypatch):
    monkeypatch.setattr(chunks, "LOGIT_ROWS", 5)
    target = Target(long_target("sliding"))
    ids = torch.tensor(prompt_of(40))
    logits, features = TargetState(target, [0, 2], width=1).prefill(ids, keep=12)
    whole_logits, whole_features = target.forward(ids[None], None, [0, 2], keep=12)
    torch.testing.assert_close(logits, whole_logits[0], atol=1e-3, rtol=0)
    torch.testing.assert_close(features, whole_features[0], atol=1e-3, rtol=0)


@pytest.mark.parametrize("rope", [LONGROPE, DYNAMIC_ROPE], ids=["longrope", "dynamic"])
@pytest.mark.parametrize("length", [20, ORIGINAL_CONTEXT + 1, 70])
def test_a_rope_that_depends_on_the_length_gives_the_text_of_generate(rope, length, small_chunks):
    widths = assert_text_is_generates(long_target("llama", rope_parameters=dict(rope)), length)
    switches = rope is LONGROPE and length > ORIGINAL_CONTEXT
    assert max(widths) == (ORIGINAL_CONTEXT + 1 if switches else SMALL_CHUNK)


@pytest.mark.parametrize("length", [ORIGINAL_CONTEXT - 5, ORIGINAL_CONTEXT, 70])
def test_a_known_text_gets_the_longrope_that_decoding_had(length, small_chunks):
    target = Target(long_target("llama", rope_parameters=dict(LONGROPE)))
    prompt = prompt_of(length)
    answer = prompt_of(COUNT)
    decoded = torch.stack(list(plain_logits(target, prompt, answer)))
    forcing = TeacherForcing(target, NgramLookup(), prompt + answer, length, True, with_logits=True)
    torch.testing.assert_close(forcing.logits(length, COUNT - 1), decoded[1:], atol=1e-3, rtol=0)


def test_a_probe_scores_as_after_a_single_pass(monkeypatch):
    target = Target(long_target("hybrid"))

    def scores():
        text = read_once(target, prompt_of(40), range(30, 39), [0, 1, 2])
        return text.features, foresight(target, DFlash2(tiny.drafter()), text, 7, None)

    whole = scores()
    shrink(monkeypatch)
    torch.testing.assert_close(scores(), whole, atol=1e-3, rtol=0)


def test_attention_over_many_keys_is_pytorchs_own():
    torch.manual_seed(0)
    queries = torch.randn(1, 6, 5, 8)
    keys, values = torch.randn(2, 1, 2, MANY_KEYS + 1, 8)
    mask = torch.rand(1, 1, 5, MANY_KEYS + 1) < 0.01
    expected = F.scaled_dot_product_attention(queries, keys, values, mask, enable_gqa=True)
    torch.testing.assert_close(grouped_attention(queries, keys, values, mask), expected)


@pytest.mark.parametrize("copy_and_replay", [False, True])
def test_no_keys_are_copied_by_a_later_chunk_or_for_a_rollback(copy_and_replay, small_chunks):
    state = TargetState(Target(long_target("hybrid")), (), 4, copy_and_replay)
    addresses = {state.cache.layers[3].keys.data_ptr() for _ in state.read_in_chunks([1] * 400)}
    state.verify(torch.tensor([1, 2, 3, 4]))
    addresses.add(state._saved.layers[3].keys.data_ptr())
    state.rollback(kept=2)
    assert addresses == {state.cache.layers[3].keys.data_ptr()}


LONG = 32_000
FEW_LAYERS = 4  # three recurrent layers and one of attention, which the published target repeats


@pytest.mark.slow
def test_the_published_pair_peaks_at_most_half_above_what_it_keeps():
    """What is kept comes from the shapes, so spare rows and the rollback count against it."""
    kept, peak = kept_and_peak(published_pair(), LONG, "first_steps")
    assert kept == pytest.approx(2.91e9, rel=0.01)
    assert kept < peak <= 1.5 * kept


@pytest.mark.slow
@pytest.mark.parametrize("path", PATHS)
def test_each_path_needs_at_most_half_of_the_published_cache_beside_its_own(path):
    """A pass frees each layer's tensors before the next, so a few layers need what all would."""
    target_config, drafter_config = with_depth(64)
    published = cache_bytes(target_config.text_config, LONG)
    if path not in ("check", "draft_model"):
        published += context_bytes(drafter_config, LONG)
    kept, peak = kept_and_peak(published_pair(FEW_LAYERS), LONG, path)
    assert kept < peak <= kept + published / 2
