"""Whatever is drafted, the output is the target's own."""

import itertools
from collections import Counter
from dataclasses import replace

import pytest
import torch
from scipy.stats import chisquare
from transformers import (
    MinPLogitsWarper,
    RepetitionPenaltyLogitsProcessor,
    TemperatureLogitsWarper,
    TopKLogitsWarper,
    TopPLogitsWarper,
)

from dflash2 import Hooks, Settings, Target, UserError, generate, rollback, verification
from dflash2.hooks import HOOK_POINTS
from dflash2.model.weight_layout import PackedLinear, pack
from dflash2.proposers.block import BlockSession
from dflash2.sampling import distribution, top
from tests import tiny
from tests.sampler import Sampler

PROMPT = [3, 9, 27, 81, 5, 25, 125, 7, 49, 11]
PATTERN = [0, 1, 2, 3, 4, 5, 6, 7, 7, 0, 0, 6, 3]


def script_drafts(monkeypatch, answer, pattern):
    """Make the drafter right for exactly so many slots in each step."""
    real, counts, text = BlockSession.propose, itertools.cycle(pattern), PROMPT + answer + [0] * 8

    def propose(session, anchor, slots):
        draft = real(session, anchor, slots)
        right = next(counts)
        at = session.context[0].get_seq_length()
        path = [(text[at + 1 + i] + (i == right)) % tiny.VOCAB for i in range(len(draft.path))]
        return replace(draft, path=torch.tensor(path))

    monkeypatch.setattr(BlockSession, "propose", propose)


@pytest.mark.parametrize("copy_and_replay", [False, True])
@pytest.mark.parametrize("kind", ["llama", "sliding", "hybrid", "wrapped-hybrid", "muse", "gpt2"])
def test_greedy_equals_generate_at_every_accept_point(kind, copy_and_replay, monkeypatch):
    model, count = tiny.target(kind), 1 + sum(PATTERN) + len(PATTERN) + 8
    answer = tiny.reference(model, PROMPT, count)
    assert len(set(answer)) > 5  # a stuck model would hide a broken rollback
    script_drafts(monkeypatch, answer, PATTERN)
    settings = Settings(max_new_tokens=count)
    commits = list(
        generate(Target(model), tiny.drafter(), PROMPT, settings, copy_and_replay=copy_and_replay)
    )
    assert tiny.emitted(commits) == answer
    assert [commit.accepted for commit in commits[1 : len(PATTERN) + 1]] == PATTERN


@pytest.mark.parametrize("offered", [True, False])
def test_a_hybrid_rolls_back_the_fast_way_only_where_it_is_offered(offered, monkeypatch):
    target = Target(tiny.target("hybrid"))
    state = rollback.TargetState(target, (), 4)
    fresh = rollback.TargetState(target, (), 1)
    state.prefill(torch.tensor(PROMPT))
    state.verify(torch.tensor([1, 2, 3, 4]))
    for layer in () if offered else state._recurrent_layers():
        for history in layer.recurrent_states_history.values():
            history.clear()  # as a kernel that gives only its last state would leave it
    state.rollback(kept=2)
    assert state.copy_and_replay != offered
    expected = fresh.prefill(torch.tensor([*PROMPT, 1, 2, 9]))[0]
    torch.testing.assert_close(state.verify(torch.tensor([9]))[0], expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("method", ["dflash2", "dflash", "dspark", None])
@pytest.mark.parametrize("count", [1, 2, 30])
def test_every_method_gives_the_same_text(method, count):
    model = tiny.target("hybrid")
    commits = list(
        generate(
            Target(model), method and tiny.drafter(method), PROMPT, Settings(max_new_tokens=count)
        )
    )
    assert tiny.emitted(commits) == tiny.reference(model, PROMPT, count)
    assert commits[-1].finish_reason == "length"


def test_any_end_token_stops_inside_an_accepted_block(monkeypatch):
    model = tiny.target()
    answer = tiny.reference(model, PROMPT, 20)
    script_drafts(monkeypatch, answer, [7])
    model.generation_config.eos_token_id = [tiny.END, answer[4]]
    last = list(generate(Target(model), tiny.drafter(), PROMPT))[-1]
    assert (last.accepted, last.emitted, last.finish_reason) == (7, answer[1:5], "stop")


def test_the_context_limit_ends_the_answer():
    target = Target(tiny.target("gpt2", max_position_embeddings=16))
    assert len(tiny.emitted(generate(target, tiny.drafter(), PROMPT))) == 16 - len(PROMPT)


def penalties(settings, start):
    """For `generate`. Transformers has the first; the others are OpenAI's definition."""

    def subtracted(ids, scores):
        uses = torch.stack([row[start:].bincount(minlength=scores.shape[1]) for row in ids])
        return scores - settings.frequency_penalty * uses - settings.presence_penalty * (uses > 0)

    repetition = RepetitionPenaltyLogitsProcessor(float(settings.repetition_penalty))
    return lambda ids, scores: subtracted(ids, repetition(ids, scores))


@pytest.mark.parametrize(
    "changes",
    [
        {"repetition_penalty": 1.8},
        {"repetition_penalty": 0.5},
        {"presence_penalty": 1.5},
        {"frequency_penalty": -0.7},
        {"repetition_penalty": 1.2, "presence_penalty": -2, "frequency_penalty": 0.6},
    ],
)
def test_penalties_equal_generate_at_every_accept_point(changes, monkeypatch):
    model, count = tiny.target(), 1 + sum(PATTERN) + len(PATTERN) + 8
    settings = Settings(max_new_tokens=count, **changes)
    processors = [penalties(settings, len(PROMPT))]
    answer = tiny.reference(model, PROMPT, count, logits_processor=processors)
    assert answer != tiny.reference(model, PROMPT, count)
    script_drafts(monkeypatch, answer, PATTERN)
    commits = list(generate(Target(model), tiny.drafter(), PROMPT, settings))
    assert tiny.emitted(commits) == answer
    assert [commit.accepted for commit in commits[1 : len(PATTERN) + 1]] == PATTERN


@pytest.mark.parametrize("span", [(0, 1), (3, 5), (7, 11)])
def test_a_stop_string_ends_the_answer_where_generate_does(span, monkeypatch):
    model = tiny.target(vocab=94)  # these ids are printable ASCII
    tokenizer = tiny.tokenizer()
    prompt = [token % 94 for token in PROMPT]
    whole = tiny.reference(model, prompt, 20)
    stop = tokenizer.decode(whole[slice(*span)])
    answer = tiny.reference(model, prompt, 20, stop_strings=[stop], tokenizer=tokenizer)
    script_drafts(monkeypatch, whole, [7])
    arguments = Target(model), tiny.drafter(vocab=94), prompt, Settings(stop=["never", stop])
    commits = list(generate(*arguments, spelling=lambda i: tokenizer.decode([i]).encode()))
    assert (tiny.emitted(commits), commits[-1].finish_reason) == (answer, "stop")
    with pytest.raises(UserError, match="need the tokens' text"):
        next(generate(*arguments))


def warped(logits, settings):
    warpers = [TemperatureLogitsWarper(settings.temperature)]
    warpers += [MinPLogitsWarper(settings.min_p)] if settings.min_p else []
    warpers += [TopKLogitsWarper(settings.top_k)] if settings.top_k else []
    for warper in [*warpers, TopPLogitsWarper(settings.top_p)]:
        logits = warper(None, logits)
    return logits.softmax(-1)


@pytest.mark.parametrize("min_p", [0, 0.02])
@pytest.mark.parametrize(("top_k", "top_p"), [(0, 1.0), (20, 1.0), (0, 0.3), (0, 0.999), (20, 0.9)])
def test_probabilities_equal_transformers_warpers(top_k, top_p, min_p):
    logits = 2 * torch.randn(4, 16384, generator=torch.Generator().manual_seed(0))
    settings = Settings(temperature=0.7, top_k=top_k, top_p=top_p, min_p=min_p)
    torch.testing.assert_close(
        distribution(logits, settings), warped(logits, settings), atol=1e-5, rtol=1e-3
    )


def test_the_grouped_top_k_equals_torchs():
    logits = torch.randn(5, 16384, generator=torch.Generator().manual_seed(0))
    logits[0, 64:80] += 10  # all in one group
    assert all(map(torch.equal, top(logits, 16), logits.topk(16)))


SMALL_VOCAB, SHORT_PROMPT = 5, [1, 2, 3]
EVERY_TEXT = torch.tensor(
    [[*SHORT_PROMPT, *answer] for answer in itertools.product(range(SMALL_VOCAB), repeat=3)]
)
SAMPLED = Settings(temperature=1.0, max_new_tokens=3)
PENALIZED = {"min_p": 0.3, "presence_penalty": 1, "repetition_penalty": 1.5}
SAMPLING_CASES = [
    ("dflash2", {}),
    ("dflash2", {"draft_sampling": "greedy", "temperature": 0.7}),
    ("dflash", {"top_k": 3}),
    ("dspark", {"top_p": 0.8}),
    ("dflash2", PENALIZED),
]
DRAWS = 1000


def small_pair(method):
    model = tiny.target(vocab=SMALL_VOCAB, num_hidden_layers=1, initializer_range=0.12)
    shape = {"target_layer_ids": [0], "num_hidden_layers": 1, "layer_types": ["full_attention"]}
    return model, tiny.drafter(method, SMALL_VOCAB, **shape, selector_top_k=3)


def fit(answers, model, settings):
    """The p-value of these answers of three tokens against the target's exact distribution."""
    logits = model(EVERY_TEXT).logits
    penalize = penalties(settings, len(SHORT_PROMPT))
    rows = [penalize(EVERY_TEXT[:, :end], logits[:, end - 1]) for end in (3, 4, 5)]
    probs = torch.stack([warped(row, settings) for row in rows], dim=1)
    expected = probs.gather(2, EVERY_TEXT[:, 3:, None]).prod(1)[:, 0].double()
    counts = Counter(map(tuple, answers))
    observed = torch.tensor([counts[tuple(text)] for text in EVERY_TEXT[:, 3:].tolist()]).double()
    if observed[expected == 0].sum():
        return 0.0
    expected *= len(answers) / expected.sum()
    rare = expected < 5
    cells = [torch.cat([x[~rare], x[rare].sum()[None]]) for x in (observed, expected)]
    return chisquare(*(x[cells[1] > 0] for x in cells)).pvalue


def samplers_fit(method, settings):
    model, drafter = small_pair(method)
    sampler = Sampler(model, drafter, SHORT_PROMPT, settings)
    return fit([sampler.answer() for _ in range(DRAWS)], model, settings)


@pytest.mark.parametrize(("method", "changes"), SAMPLING_CASES)
def test_samples_follow_the_targets_distribution(method, changes):
    assert samplers_fit(method, replace(SAMPLED, **changes)) > 0.01


def test_the_distribution_test_fails_a_wrong_acceptance_rule(monkeypatch):
    monkeypatch.setattr(verification, "accepts", lambda p, q, uniform: uniform * q < 2 * p)
    assert samplers_fit("dflash2", SAMPLED) < 1e-4


@pytest.mark.slow
def test_the_decode_loops_samples_follow_the_targets_distribution():
    model, drafter = small_pair("dflash2")
    target = Target(model)
    settings = replace(SAMPLED, **PENALIZED)
    answers = [
        tiny.emitted(generate(target, drafter, SHORT_PROMPT, replace(settings, seed=seed)))
        for seed in range(DRAWS)
    ]
    assert fit(answers, model, settings) > 0.01


def test_seeds_repeat_and_hooks_change_nothing():
    target = Target(tiny.target())
    drafter = tiny.drafter()
    hooks = Hooks()
    drafts = []
    settings = Settings(temperature=1.5, max_new_tokens=12)
    plain = list(generate(target, drafter, PROMPT, settings))
    with hooks.attach("draft", drafts.append):
        assert list(generate(target, drafter, PROMPT, settings, hooks)) == plain
    assert list(generate(target, drafter, PROMPT, replace(settings, seed=1), hooks)) != plain
    assert [draft.path.tolist() for draft in drafts] == [commit.path for commit in plain[1:]]


def test_a_hook_cannot_write_and_is_removed_whatever_happens():
    target = Target(tiny.target())
    hooks = Hooks()
    with (
        pytest.raises(RuntimeError, match=r"[Ii]nference"),
        hooks.attach("verify", torch.Tensor.zero_),
    ):
        list(generate(target, tiny.drafter(), PROMPT, hooks=hooks))
    assert not any(hooks._observers[point] for point in HOOK_POINTS)


def test_packed_weights_give_the_same_logits(monkeypatch):
    monkeypatch.setattr("dflash2.model.weight_layout._FEWEST_WEIGHTS", 1)
    model = tiny.target(attention_bias=True)
    ids = torch.tensor([PROMPT])
    tiny.randomized(model)
    expected = model(ids).logits
    pack(model)
    if not isinstance(model.lm_head, PackedLinear):
        pytest.skip("weights are packed only on x86")
    torch.testing.assert_close(model(ids).logits, expected, atol=1e-4, rtol=0)


def test_the_prefill_keeps_only_the_taps_and_the_last_logits():
    model, outputs = tiny.target(), []
    model.register_forward_hook(lambda module, inputs, output: outputs.append(output))
    next(generate(Target(model), tiny.drafter(), PROMPT))
    assert outputs[0].logits.shape[1] == 1
    assert [i for i, state in enumerate(outputs[0].hidden_states) if state is not None] == [1, 3]
