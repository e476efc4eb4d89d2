"""A user's method in the decode loop: lossless whatever it drafts, and refused at its own line."""

import cProfile
import inspect
from dataclasses import replace

import numpy as np
import pytest
import torch

from dflash2 import Settings, Target, generate
from dflash2.proposers.interface import Draft, Lattice, Proposer
from dflash2.proposers.own import OwnProposer
from dflash2.user_code import UserCodeError
from tests import tiny
from tests.conftest import slow_but
from tests.dflash2.test_lossless import SAMPLED, SHORT_PROMPT, fit, small_pair

PROMPT = [5, 6, 7, 8]
COUNT = 14
DRAWS = 500


@pytest.fixture(scope="module")
def model():
    return tiny.target()


def run(model, method, **settings):
    settings = Settings(**{"max_new_tokens": COUNT} | settings)
    return list(generate(Target(model), OwnProposer(method, "mine"), PROMPT, settings))


CONTAINERS = {
    "list": list,
    "tuple": tuple,
    "generator": iter,
    "array": lambda ids: np.array(ids, np.int32),
    "tensor": torch.tensor,
    "list of tensors": lambda ids: list(torch.tensor(ids)),
    "list of NumPy's integers": lambda ids: list(np.array(ids)),
    "draft": Draft.of,
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_a_function_sees_the_text_and_its_right_drafts_are_accepted(model, container):
    answer = tiny.reference(model, PROMPT, COUNT)
    text = PROMPT + answer
    seen = []

    def knows_some(tokens, slots):
        seen.append(list(tokens))
        count = min(slots, len(seen) % 3)  # none, too
        drafts = text[len(tokens) : len(tokens) + count]
        tokens.clear()
        return CONTAINERS[container](drafts)

    commits = run(model, knows_some)
    assert tiny.emitted(commits) == answer
    assert seen == [text[: commit.position + 1] for commit in commits[1:]]
    assert [commit.accepted for commit in commits[1:5]] == [1, 2, 0, 1]


def test_a_session_cannot_spoil_the_loops_anchor_or_tokens(model):
    class Spoiler:
        def start(self, target, settings, generator, hooks):
            return self

        def extend(self, tokens, features):
            tokens.clear()

        def propose(self, anchor, slots):
            anchor.zero_()
            return [1]

    assert tiny.emitted(run(model, Spoiler())) == tiny.reference(model, PROMPT, COUNT)


class Fixed(Proposer):
    """Drafts from one fixed q, and says that it does."""

    def __init__(self, candidates, q, draws=True):
        self.candidates = torch.tensor(candidates)
        self.q = torch.tensor(q)
        self.draws = draws

    def start(self, target, settings, generator, hooks):
        self.generator = generator
        return self

    def extend(self, tokens, features):
        pass

    def propose(self, anchor, slots):
        columns = self.q.argmax().expand(slots)
        if self.draws:
            columns = torch.multinomial(self.q, slots, replacement=True, generator=self.generator)
        rows = self.candidates.expand(slots, -1)
        return Draft.of(self.candidates[columns], rows, q=self.q.expand(slots, -1))


SAMPLERS = {
    "function": (lambda tokens, slots: tokens[-slots:], {}),
    "drawn from q": (Fixed([0, 1, 2], [0.2, 0.5, 0.3]), {}),
    "greedy with a q": (Fixed([0, 1, 2], [0.2, 0.5, 0.3], False), {"draft_sampling": "greedy"}),
}


def distribution_fit(method, changes):
    model, _ = small_pair("dflash")
    target = Target(model)
    settings = replace(SAMPLED, **changes)
    proposer = OwnProposer(method, "mine")
    answers = [
        tiny.emitted(generate(target, proposer, SHORT_PROMPT, replace(settings, seed=seed)))
        for seed in range(DRAWS)
    ]
    return fit(answers, model, settings)


@pytest.mark.parametrize("case", slow_but("drawn from q", list(SAMPLERS)))
def test_samples_follow_the_targets_distribution(case):
    assert distribution_fit(*SAMPLERS[case]) > 0.01


@pytest.mark.slow
def test_the_distribution_test_fails_a_method_that_lies_about_its_q():
    assert distribution_fit(Fixed([0, 1, 2], [0.3, 0.4, 0.3], draws=False), {}) < 1e-4


def test_favourites_that_pass_for_draws_are_noticed(model):
    settings = {"temperature": 1.0, "max_new_tokens": 40}
    assert len(tiny.emitted(run(model, Fixed([1, 2], [0.6, 0.4]), **settings))) == 40
    with pytest.raises(UserCodeError, match="were not drawn from `q`"):
        run(model, Fixed([1, 2], [0.6, 0.4], draws=False), **settings)


TWO = [[1, 2]]
WRONG = [
    (lambda: 3, "must be one flat list, not 3"),
    (lambda: "abc", "must be one flat list, not 'abc'"),
    (lambda: {1, 2}, "must be one flat list"),
    (lambda: torch.tensor([[1, 2]]), "the shape is [1, 2]"),
    (lambda: [1, [2]], "the rows differ in length"),
    (lambda: [1] * 8, "it has 8 ids, but `slots` was 7"),
    (lambda: [tiny.VOCAB], "the id 272 is outside the target's vocabulary"),
    (lambda: [-1], "the id -1 is outside"),
    (lambda: [2**70], "must be token ids"),
    (lambda: np.array([1.0]), "integers, not 1.0"),
    (lambda: [True], "integers, not True"),
    (lambda: [None], "integers, not None"),
    (lambda: Draft.of([1], [[1, 999]]), "the id 999 is outside"),
    (lambda: Draft.of([1], [[1, 1]]), "a candidate twice"),
    (lambda: Draft.of([1], TWO, q=[[0.5, 0.2]]), "adds up to 0.7"),
    (lambda: Draft.of([1], TWO, q=[[1.5, -0.5]]), "a negative number"),
    (lambda: Draft.of([1], TWO, q=[[float("nan"), 1]]), "or NaN"),
    (lambda: Draft.of([1], TWO, q=[[0, 1]]), "no chance"),
    (lambda: Draft.of([1], TWO, q=[[1]]), "`q` must have the shape [1, 2], not [1, 1]"),
    (lambda: Draft.of([1], TWO, scores=[[[0, 0], [0, 0]]]), "need `unary`"),
    (lambda: replace(Draft.of([1], TWO), path=torch.tensor([2])), "`columns` must say"),
    (lambda: replace(Draft.of([1], TWO), path=[1]), "`path` must be an int64 tensor"),
]


@pytest.mark.parametrize(("make", "words"), WRONG, ids=[words for _, words in WRONG])
def test_a_wrong_draft_is_refused_at_the_line_that_returned_it(model, make, words):
    def method(tokens, slots):
        if len(tokens) == len(PROMPT) + 1:
            return []
        return make()

    with pytest.raises(UserCodeError) as refusal:
        run(model, method)
    line = method.__code__.co_firstlineno + 3
    assert f"The method mine gave a wrong draft at line {line} of test_own.py: " in str(
        refusal.value
    )
    assert words in str(refusal.value)


def raises_in_a_library(tokens, slots):
    return inspect.getsource(tokens)


def picks_no_candidate(tokens, slots):
    return Draft.of([3], TWO)


def exits(tokens, slots):
    raise SystemExit


def yields_then_raises(tokens, slots):
    yield 1 // 0


def takes_too_little(tokens):
    return []


@pytest.mark.parametrize(
    ("method", "offset", "words"),
    [
        (raises_in_a_library, 1, "TypeError: module, class"),
        (picks_no_candidate, 1, "the path's id 3 is not among"),
        (exits, 1, "SystemExit."),
        (yields_then_raises, 1, "ZeroDivisionError"),
        (takes_too_little, 0, "TypeError: takes_too_little() takes 1 positional argument"),
    ],
)
def test_an_exception_names_the_users_last_line(model, method, offset, words):
    with pytest.raises(UserCodeError) as refusal:
        run(model, method)
    line = method.__code__.co_firstlineno + offset
    assert f"failed at line {line} of test_own.py: {words}" in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("slots", lambda block_size: 0, "wrong number of slots"),
        ("layer_ids", [tiny.LAYERS], "the target's layers run from 0 to 3"),
        ("start", lambda *arguments: None, "must return an object with `extend` and `propose`"),
    ],
)
def test_a_proposers_other_parts_are_checked(model, name, value, words):
    method = Fixed([1], [1.0])
    setattr(method, name, value)
    with pytest.raises(UserCodeError, match=words):
        run(model, method)


def test_a_lattice_of_another_path_is_refused(model):
    method = Fixed([1], [1.0])
    method.lattice = lambda draft: Lattice.of(Draft.of([2]))
    proposer = OwnProposer(method, "mine")
    proposer.start(Target(model), Settings(), torch.Generator(), None)
    with pytest.raises(UserCodeError, match=r"wrong lattice at line \d+ of test_own.py"):
        proposer.lattice(Draft.of([1]))


def test_a_lattice_has_the_best_candidates_first_and_then_the_pick():
    lattice = Lattice.of(Draft.of([7], [[7, 8, 9]], unary=[[1, 3, 2]]))
    assert lattice.ids.tolist() == [[8, 9, 7, 7]]
    assert lattice.q.tolist() == [[0, 0, 1, 1]]
    wide = Lattice.of(Draft.of([0], [range(100)], unary=[range(100)]))
    assert wide.ids.tolist() == [[*range(99, 83, -1), 0]]


def test_a_profiler_goes_on_profiling(model):
    def profiled(tokens, slots):
        return [1]

    with cProfile.Profile() as profile:
        steps = len(run(model, profiled)) - 1
    calls = [entry.callcount for entry in profile.getstats() if entry.code is profiled.__code__]
    assert calls == [steps]
