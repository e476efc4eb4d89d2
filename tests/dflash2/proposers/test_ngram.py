from collections import Counter

import pytest
import torch
from scipy.stats import chisquare
from transformers.generation.candidate_generator import PromptLookupCandidateGenerator

from dflash2 import Settings, Target, generate
from dflash2.proposers.ngram import NgramLookup
from tests import tiny
from tests.sampler import Sampler


def proposal(text, slots=7, **settings):
    session = NgramLookup(**settings).start(None, Settings(), None, None)
    session.extend(text[:2], None)
    session.extend(text[2:-1], None)
    draft = session.propose(torch.tensor(text[-1]), slots)
    return [] if draft is None else draft.path.tolist()


def test_the_longest_match_wins_and_then_the_latest():
    assert proposal([1, 2, 3, 9, 2, 4, 1, 2], 2) == [3, 9]
    assert proposal([2, 3, 9, 2, 4, 1, 2]) == [4, 1, 2]
    assert proposal([2, 3, 9, 2, 4, 1, 2], min_ngram=2) == proposal([1, 2, 3]) == []


@pytest.mark.parametrize("seed", range(20))
def test_a_single_match_gives_transformers_own_lookup(seed):
    """Transformers takes the earliest of several matches, so here no token occurs three times."""
    text = torch.randperm(30, generator=torch.Generator().manual_seed(seed)).tolist()
    text += text[seed : seed + 1 + seed % 4]
    theirs = PromptLookupCandidateGenerator(
        torch.tensor([99]), num_output_tokens=7, max_matching_ngram_size=3, max_length=99
    )
    assert proposal(text) == theirs.get_candidates(torch.tensor([text]))[0][0, len(text) :].tolist()


@pytest.mark.parametrize("kind", ["llama", "sliding", "hybrid"])
def test_greedy_equals_generate_while_the_width_changes(kind):
    model, prompt = tiny.target(kind, vocab=24), [3, 9, 1, 4]
    commits = list(generate(Target(model), NgramLookup(), prompt, Settings(max_new_tokens=80)))
    assert tiny.emitted(commits) == tiny.reference(model, prompt, 80)
    assert {0, 7} < {len(c.path) for c in commits[1:]} and any(c.accepted for c in commits)


def test_sampled_output_follows_the_target():
    """Every token has occurred in the prompt, so the second output token is always drafted."""
    model, prompt = tiny.target(vocab=4, num_hidden_layers=1), [0, 1, 2, 3, 0]
    rows = model(torch.tensor([[*prompt, first] for first in range(4)])).logits.double() / 2
    expected = rows[0, -2].softmax(-1)[:, None] * rows[:, -1].softmax(-1)
    sampler = Sampler(model, NgramLookup(), prompt, Settings(temperature=2, max_new_tokens=2))
    counts = Counter(sampler.answer() for _ in range(800))
    observed = [counts[a, b] for a in range(4) for b in range(4)]
    assert chisquare(observed, 800 * expected.flatten()).pvalue > 0.001
    assert 80 < sampler.accepted < 720
