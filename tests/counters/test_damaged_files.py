"""Whatever is done to a file of counters, its figures are right or say what is unknown."""

import random
from contextlib import suppress

import pytest

import tracing
from dflash2 import UserError
from tests.counters import simulated
from tests.counters.simulated import simulate

# With each, what people grep for.
WRITERS = {
    simulated.llama_log: "draft acceptance",
    simulated.older_llama_log: "draft acceptance",
    simulated.llama_responses: "draft_n",
    simulated.vllm_log: "SpecDecoding",
    simulated.vllm_metrics: "spec_decode",
    simulated.sglang_log: "accept",
    simulated.older_sglang_log: "accept",
    simulated.bench_serve: "ccept",
}
ALWAYS_DRAFT = (simulated.sglang_log, simulated.older_sglang_log, simulated.bench_serve)
CASES = 40
ROUNDING = 0.015  # of a length: the logs round ratios, and vLLM's counts first tokens


class Case:
    """Simulated traffic for one writer."""

    def __init__(self, write, seed):
        self.rng = random.Random(seed)
        self.write = write
        self.slots = self.rng.randint(1, 7)
        self.always_drafts = write in ALWAYS_DRAFT or self.rng.random() < 0.5

    def traffic(self):
        requests = simulate(self.rng, self.slots, self.always_drafts)
        return requests, self.write(requests)


# Each kind of damage gives a text, and the sets of requests whose figures would be right for it.


def untouched(case):
    requests, texts = case.traffic()
    return "".join(texts), [requests]


def grepped(case):
    text, right = untouched(case)
    if case.write is simulated.llama_responses:  # nothing is left of the other requests
        right = [[request for request in right[0] if request.steps]]
    lines = text.splitlines(keepends=True)
    return "".join(line for line in lines if WRITERS[case.write] in line), right


def cut(case):
    requests, texts = case.traffic()
    last = case.rng.randrange(len(texts))
    text = "".join(texts[:last]) + texts[last][: case.rng.randrange(len(texts[last]))]
    return text, [requests[:last], requests[: last + 1]]


def rotated(case):
    requests, texts = case.traffic()
    first = case.rng.randrange(len(texts) - 1)
    rest = texts[first][case.rng.randrange(len(texts[first])) :]
    text = "\0" * 100 + rest + "".join(texts[first + 1 :])
    if case.write is simulated.vllm_metrics:  # later dumps count the earlier requests too
        return text, [requests]
    return text, [requests[first + 1 :], requests[first:]]


def restarted(case):
    before, first_texts = case.traffic()
    after, second_texts = case.traffic()
    if case.write is simulated.vllm_metrics:  # only its time of start shows every restart
        created = 'vllm:spec_decode_num_drafts_created{{engine="0"}} 1.7{}e+09\n{}'
        first_texts = [created.format(1, text) for text in first_texts]
        second_texts = [created.format(2, text) for text in second_texts]
    return "".join(first_texts + second_texts), [before + after]


def interleaved(case):
    queues = []
    both = []
    for server in range(2):
        requests, texts = case.traffic()
        both += requests
        if case.write is simulated.bench_serve:  # a result is printed at once
            queues.append(texts)
        elif case.write is simulated.vllm_metrics:  # and so is a dump
            queues.append([text.replace('engine="0"', f'engine="{server}"') for text in texts])
        else:
            lines = "".join(texts).splitlines(keepends=True)
            queues.append([f"llm-{server}  | {line}" for line in lines])
    turns = [queue for queue in queues for _ in queue]
    case.rng.shuffle(turns)
    return "".join(queue.pop(0) for queue in turns), [both]


def rate_is_right(summary, requests):
    if summary.acceptance_rate in (None, summary.engine_rate):
        return True
    drafted = sum(request.drafted for request in requests)
    accepted = sum(request.accepted for request in requests)
    return drafted and summary.acceptance_rate == pytest.approx(accepted / drafted, abs=0.006)


def length_is_right(summary, requests):
    if summary.acceptance_length is None:
        return says(summary, "length is unknown")
    steps = sum(request.steps for request in requests)
    accepted = sum(request.accepted for request in requests)
    if summary.over_all_steps:
        steps += sum(request.plain_steps for request in requests)
    elif not says(summary, "only the steps that drafted"):
        return False
    return steps and summary.acceptance_length == pytest.approx(1 + accepted / steps, rel=ROUNDING)


def says(summary, words):
    return any(words in note for note in summary.notes)


def lacks_weights(summary):
    return says(summary, "unweighted mean") or says(summary, "running requests are not given")


def doubts_its_end(summary, right):
    """Whether the summary says that its last reading may have lost its line on drafts."""
    has_reason = len(right) > 1 or any(not request.steps for request in right[0])
    return has_reason and (says(summary, "may be cut short") or says(summary, "file ends before"))


def assert_possible(summary, slots):
    lengths = [point.acceptance_length for point in summary.trend]
    for length in [summary.acceptance_length, summary.engine_length, *lengths]:
        assert length is None or 1 <= length <= slots + 1.01
    rates = [point.acceptance_rate for point in summary.trend]
    for rate in [summary.acceptance_rate, *rates, *summary.survival, *summary.conditional]:
        assert rate is None or 0 <= rate <= 1
    for count in (summary.steps, summary.drafted, summary.accepted):
        assert count is None or count >= 0


@pytest.mark.parametrize("damage", [untouched, grepped, cut, rotated, restarted, interleaved])
@pytest.mark.parametrize("write", WRITERS)
def test_the_figures_are_right_or_say_what_is_unknown(write, damage, tmp_path):
    path = tmp_path / "server.log"
    answered = 0
    for seed in range(CASES):
        case = Case(write, seed)
        text, right = damage(case)
        path.write_text(text)
        summary = None
        with suppress(UserError):
            summary = tracing.engine_counters(path)
        if summary is None:
            assert damage in (cut, rotated), (seed, text)
            continue
        answered += 1
        assert_possible(summary, case.slots)
        if damage in (untouched, restarted, interleaved):
            assert summary.over_all_steps and not lacks_weights(summary), (seed, text)
        if not (lacks_weights(summary) or doubts_its_end(summary, right)):
            assert any(length_is_right(summary, some) for some in right), (seed, summary, text)
            assert any(rate_is_right(summary, some) for some in right), (seed, summary, text)
    assert answered > CASES / 2
