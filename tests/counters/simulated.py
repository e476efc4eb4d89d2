"""Simulated steps, written as each engine writes them. A writer gives one text a request."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta


@dataclass
class Request:
    """The steps of one request, which is alone on its server for ten seconds."""

    number: int
    slots: int
    outcomes: list[int]  # the accepted drafts of each step that drafted
    plain_steps: int  # that drafted nothing

    @property
    def steps(self):
        return len(self.outcomes)

    @property
    def drafted(self):
        return self.slots * self.steps

    @property
    def accepted(self):
        return sum(self.outcomes)

    @property
    def tokens(self):
        """The answer's tokens with the first, which the prefill gives."""
        return 1 + self.plain_steps + self.steps + self.accepted

    @property
    def length(self):
        return 1 + self.accepted / self.steps

    @property
    def survived(self):
        return [sum(outcome > slot for outcome in self.outcomes) for slot in range(self.slots)]

    @property
    def shares(self):
        return ", ".join(f"{count / self.steps:.3f}" for count in self.survived)

    @property
    def clock(self):
        return datetime(2026, 1, 1) + timedelta(seconds=10 * self.number)


def simulate(rng, slots, always_drafts):
    """Some requests. Unless it always drafts, the server drafts as n-gram lookup does."""
    chance = rng.uniform(0.3, 0.9)
    requests = []
    for number in range(rng.randint(2, 9)):
        drafts = always_drafts or number == 1 or rng.random() < 0.7
        outcomes = []
        for _ in range(rng.randint(40, 120) if drafts else 0):
            accepted = 0
            while accepted < slots and rng.random() < chance:
                accepted += 1
            outcomes.append(accepted)
        plain_steps = 0 if always_drafts else rng.randint(100, 400)
        requests.append(Request(number, slots, outcomes, plain_steps))
    return requests


def each(write):
    def write_all(requests):
        return [write(request) for request in requests]

    write_all.__name__ = write.__name__
    return write_all


def llama_summary(request, prefix, ratios):
    text = (
        f"{prefix}prompt eval time =     210.00 ms /    31 tokens (6.77 ms per token)\n"
        f"{prefix}       eval time =    2000.00 ms / {request.tokens:5} tokens (8.7 ms per token)\n"
        f"{prefix}      total time =    2210.00 ms / {request.tokens + 31:5} tokens\n"
    )
    if request.steps:
        rate = request.accepted / request.drafted
        counts = f"({request.accepted:5} accepted / {request.drafted:5} generated)"
        text += f"{prefix}draft acceptance = {rate:.5f} {counts}{ratios(request)}\n"
    return text + f"slot release: id  0 | task {request.number} | stop processing: n_tokens = 9\n"


@each
def llama_log(request):
    prefix = f"slot print_timing: id  0 | task {request.number} | "

    def ratios(request):
        return f", mean len = {request.length:5.2f}\n{prefix}     acc per pos = ({request.shares})"

    return llama_summary(request, prefix, ratios)


@each
def older_llama_log(request):
    heading = f"slot print_timing: id  0 | task {request.number} | \n"
    text = heading + llama_summary(request, "", lambda request: "")
    return text.replace("acceptance =", "acceptance rate =")


def timings(tokens, drafted, accepted):
    if not drafted:
        return {"predicted_n": tokens}
    return {"predicted_n": tokens, "draft_n": drafted, "draft_n_accepted": accepted}


@each
def llama_responses(request):
    body = {"timings": timings(request.tokens, request.drafted, request.accepted)}
    return json.dumps(body) + "\n"


@each
def vllm_log(request):
    prefix = f"INFO {request.clock:%m-%d %H:%M:%S} [loggers.py:271] "
    text = (
        f"{prefix}Engine 000: Avg prompt throughput: 3.1 tokens/s, Avg generation throughput: "
        f"{request.tokens / 10:.1f} tokens/s, Running: 1 reqs, Waiting: 0 reqs\n"
    )
    if request.steps:
        text += (
            f"{prefix}SpecDecoding metrics: Mean acceptance length: {request.length:.2f}, Accepted "
            f"throughput: {request.accepted / 10:.2f} tokens/s, Drafted throughput: "
            f"{request.drafted / 10:.2f} tokens/s, Accepted: {request.accepted} tokens, Drafted: "
            f"{request.drafted} tokens, Per-position acceptance rate: {request.shares}, Avg Draft "
            f"acceptance rate: {request.accepted / request.drafted:.1%}\n"
        )
    return text


def vllm_metrics(requests):
    dumps = []
    for count in range(1, len(requests) + 1):
        so_far = requests[:count]
        samples = [
            ("spec_decode_num_drafts", "", sum(request.steps for request in so_far)),
            ("spec_decode_num_draft_tokens", "", sum(request.drafted for request in so_far)),
            ("spec_decode_num_accepted_tokens", "", sum(request.accepted for request in so_far)),
        ]
        by_slot = zip(*(request.survived for request in so_far), strict=True)
        for slot, counts in enumerate(by_slot):
            position = f',position="{slot}"'
            samples.append(("spec_decode_num_accepted_tokens_per_pos", position, sum(counts)))
        samples.append(("generation_tokens", "", sum(request.tokens for request in so_far)))
        samples.append(("request_success", ',finished_reason="stop"', count))
        lines = [f'vllm:{name}_total{{engine="0"{more}}} {n}.0\n' for name, more, n in samples]
        dumps.append("".join(lines))
    return dumps


def sglang_line(request, rate):
    return (
        f"[{request.clock} TP0] Decode batch, #running-req: {request.steps}, #token: 90, accept "
        f"len: {request.length:.2f}, accept rate: {rate:.2f}, cuda graph: True\n"
    )


@each
def sglang_log(request):
    return sglang_line(request, request.accepted / request.drafted)


@each
def older_sglang_log(request):
    return sglang_line(request, request.length / (request.slots + 1))


@each
def bench_serve(request):
    figures = {
        "Successful requests": 1,
        "Total generated tokens": request.tokens,
        "Acceptance rate (%)": f"{100 * request.accepted / request.drafted:.2f}",
        "Acceptance length": f"{request.length:.2f}",
        "Drafts": request.steps,
        "Draft tokens": request.drafted,
        "Accepted tokens": request.accepted,
    }
    for slot, count in enumerate(request.survived):
        figures[f"  Position {slot}"] = f"{100 * count / request.steps:.2f}"
    lines = [f"{label + ':':<40} {figure:<10}\n" for label, figure in figures.items()]
    return "====== Serving Benchmark Result ======\n" + "".join(lines)
