"""A small language model as the drafter."""

from collections import Counter

import pytest
import torch

import tracing
from dflash2 import Settings, Target, generate
from dflash2.proposers.draft_model import DraftModel
from tests import tiny
from tests.conftest import words_for
from tests.sampler import Sampler

PROMPT = [3, 1, 4, 1, 5]


def drafter(model):
    return DraftModel(model=Target(model), vocabulary=min(model.config.vocab_size, tiny.VOCAB))


@pytest.mark.parametrize("kind", ["llama", "sliding", "hybrid"])
def test_its_drafts_are_its_own_generate_and_the_text_the_targets(kind):
    model = tiny.target(kind)
    small = tiny.nearby(tiny.target(kind), 0.01)
    commits = list(generate(Target(model), drafter(small), PROMPT, Settings(max_new_tokens=40)))
    text = PROMPT + tiny.emitted(commits)
    assert text[5:] == tiny.reference(model, PROMPT, 40)
    for commit in commits[1:]:
        assert commit.path == tiny.reference(small, text[: commit.position + 1], len(commit.path))
    assert len({commit.accepted for commit in commits[1:]}) > 1


@pytest.mark.parametrize("vocab", [264, 280])
def test_another_padding_and_a_shorter_context_do_no_harm(vocab):
    model = tiny.target()
    small = tiny.target("gpt2", vocab, max_position_embeddings=12)
    commits = list(
        generate(Target(model), drafter(small), [*PROMPT, 270], Settings(max_new_tokens=20))
    )
    assert tiny.emitted(commits) == tiny.reference(model, [*PROMPT, 270], 20)
    assert commits[1].path and not commits[-1].path


def test_sampled_drafts_keep_the_targets_distribution():
    model = tiny.target()
    small = drafter(tiny.nearby(tiny.target(), 0.03))
    sampler = Sampler(model, small, PROMPT, Settings(temperature=1, top_k=3, max_new_tokens=2))
    observed = Counter(sampler.answer() for _ in range(1200))

    def chances(ids):
        best = model(torch.tensor([ids])).logits[0, -1].topk(3)
        return zip(best.indices.tolist(), best.values.softmax(-1).tolist(), strict=True)

    due = {(a, b): 1200 * p * q for a, p in chances(PROMPT) for b, q in chances([*PROMPT, a])}
    assert observed.keys() <= due.keys()
    assert sum((observed[key] - n) ** 2 / n for key, n in due.items()) < 26.1  # chi-square's 99.9%


def test_it_is_traced_replayed_compared_and_benchmarked(pair, cli, tmp_path):
    small = tiny.saved(tiny.nearby(tiny.target()), tmp_path / "small")
    trace = tracing.record("abc", **pair | {"drafter": small})
    assert (trace.run.method, trace.run.slots, trace.run.drafter_settings) == (
        "draft_model",
        4,
        {"block_size": 5},
    )
    assert len(trace.steps[0].candidates[0]) == 16 and "Draft model" in tracing.to_html(trace)
    assert [x.path for x in tracing.replay(trace).steps] == [x.path for x in trace.steps]
    assert tracing.compare(tracing.record("abc", **pair), trace).difference > 0
    with pytest.raises(tracing.UserError, match="all its slots at once"):
        tracing.whatif(trace, policies="tree:4")
    assert "cutoff:0.1" in set(tracing.whatif(trace, exact=True)["policies"].policy)
    (tmp_path / "p.txt").write_text("abc")
    words = [
        *words_for(pair),
        "--drafter",
        small,
        "--drafter",
        "ngram",
        "--prompts",
        tmp_path / "p.txt",
    ]
    arms = cli("bench", *words, "--out", tmp_path / "b", "--json")["arms"]
    assert arms[1]["acceptance_length"] == tracing.summarize(trace).acceptance_length


def test_another_tokenizer_is_refused_before_any_weights_load(pair, tmp_path):
    tiny.saved(tiny.target(), tmp_path)
    (tmp_path / "model.safetensors").unlink()
    spelled = tmp_path / "tokenizer.json"
    spelled.write_text(spelled.read_text().replace("<think>", "<muse>"))
    with pytest.raises(tracing.UserError, match=r"disagree on 1 token id\."):
        tracing.record("abc", **pair | {"drafter": tmp_path})
