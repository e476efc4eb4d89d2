"""Files of counters of any length, written from seeded steps whose totals are known."""

import json
import random
from dataclasses import dataclass
from datetime import datetime, timedelta

SLOTS = 3
CHATTER = 'INFO:     127.0.0.1:51234 - "POST /v1/chat/completions HTTP/1.1" 200 OK\n'


@dataclass
class Request:
    number: int
    steps: list[int]  # the accepted drafts of each
    histogram_so_far: list[int]  # of this request and all before it

    @property
    def histogram(self):
        return [self.steps.count(accepted) for accepted in range(SLOTS + 1)]

    @property
    def clock(self):
        return datetime(2026, 1, 1) + timedelta(seconds=10 * self.number)


def requests(seed, falls_at=None):
    """Yield requests for ever. From number `falls_at` on, they accept less."""
    rng = random.Random(seed)
    so_far = [0] * (SLOTS + 1)
    for number in range(10**9):
        most = 1 if falls_at is not None and number >= falls_at else SLOTS
        steps = rng.choices(range(most + 1), k=rng.choice([2, 4, 5]))
        for accepted in steps:
            so_far[accepted] += 1
        yield Request(number, steps, list(so_far))


def counts(histogram):
    """The steps, drafts and accepted drafts in a histogram."""
    steps = sum(histogram)
    return steps, SLOTS * steps, sum(size * count for size, count in enumerate(histogram))


def survived(histogram):
    return [sum(histogram[slot + 1 :]) for slot in range(SLOTS)]


def vllm(request):
    steps, drafted, accepted = counts(request.histogram)
    rates = ", ".join(f"{count / steps:.3f}" for count in survived(request.histogram))
    return (
        f"INFO {request.clock:%m-%d %H:%M:%S} [metrics.py:120] SpecDecoding metrics: Mean "
        f"acceptance length: {1 + accepted / steps:.2f}, Accepted: {accepted} tokens, Drafted: "
        f"{drafted} tokens, Per-position acceptance rate: {rates}\n"
    )


def sglang(request):
    steps, drafted, accepted = counts(request.histogram)
    return (
        f"[{request.clock} TP0] Decode batch, #running-req: {steps}, accept len: "
        f"{1 + accepted / steps:.2f}, accept rate: {accepted / drafted:.2f}, cuda graph: True\n"
    )


def llama_unfinished(request):
    return "".join(
        f"slot update: id  0 | task {request.number} | accepted {accepted}/ {SLOTS} draft tokens\n"
        for accepted in request.steps
    )


def llama(request):
    _, drafted, accepted = counts(request.histogram)
    return llama_unfinished(request) + (
        f"slot print_timing: id  0 | task {request.number} | draft acceptance = "
        f"{accepted / drafted:.5f} ({accepted} accepted / {drafted} generated)\n"
    )


def metrics(request):
    histogram = request.histogram_so_far
    names = ("drafts", "draft_tokens", "accepted_tokens")
    lines = [
        f'vllm:spec_decode_num_{name}_total{{model_name="m"}} {count}\n'
        for name, count in zip(names, counts(histogram), strict=True)
    ]
    lines += [
        "vllm:spec_decode_num_accepted_tokens_per_pos_total"
        f'{{model_name="m",position="{slot}"}} {count}\n'
        for slot, count in enumerate(survived(histogram))
    ]
    return "".join(lines)


def responses(request):
    steps, drafted, accepted = counts(request.histogram)
    details = {
        "spec_verify_ct": steps,
        "spec_num_proposed_drafts": drafted,
        "spec_num_correct_drafts": accepted,
        "spec_correct_drafts_histogram": request.histogram,
    }
    return json.dumps({"created": request.number, "meta_info": details}) + "\n"


def response_list(request):
    """An entry of a list on one line. `text_of` closes the list."""
    return ("," if request.number else "[") + responses(request).strip()


KINDS = [vllm, sglang, llama, llama_unfinished, metrics, responses, response_list]


def text_of(kind, some_requests, between=""):
    if kind is response_list:
        return "".join(map(kind, some_requests)) + "]"
    return between.join(map(kind, some_requests))
