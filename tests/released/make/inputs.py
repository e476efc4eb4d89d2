"""The files that a user brings: prompts, a server's log of answers, and made-up counters."""

import json
from pathlib import Path

import tracing
from tests.released.commands import PAIR

PROMPTS = ("one", "two", "three", "four")
TAGGED = (
    {"prompt": "one", "category": "odd"},
    {"prompt": "two", "category": "even"},
    {"turns": ["three", "five"], "category": "odd"},
    {"prompt": "four", "category": "even", "max_tokens": 12},  # which the jobs override
)
# For each reading of a server with three slots: the steps that accepted 0, 1, 2 and 3 drafts.
HISTOGRAMS = ((20, 30, 30, 20), (40, 30, 20, 10), (10, 20, 30, 40), (30, 30, 20, 20))


def write_lines(name, lines):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("".join(f"{line}\n" for line in lines))


def write_prompts():
    write_lines("prompts.txt", PROMPTS)
    write_lines("tagged.jsonl", map(json.dumps, TAGGED))
    write_lines("lessons.txt", [f"lesson {number}" for number in range(8)])
    write_lines("general.txt", ["six", "seven"])


def vllm_response(trace):
    """Return the response of a vLLM that answered and drafted as in this trace."""
    counters = {
        "num_spec_steps": len(trace.steps),
        "num_draft_tokens": sum(step.verified for step in trace.steps),
        "num_accepted_draft_tokens": sum(step.accepted for step in trace.steps),
        "num_spec_tokens": trace.run.slots,
    }
    choice = {
        "message": {"role": "assistant", "content": trace.output.text},
        "finish_reason": trace.output.finish_reason,
        "token_ids": trace.output.token_ids,
    }
    return {
        "choices": [choice],
        "prompt_token_ids": trace.prompt.token_ids,
        "metrics": {"speculative_decoding": counters},
    }


def write_served_log():
    """Write the tiny pair's answers to every turn of the tagged prompts, as a server's log."""
    rows = []
    for entry in TAGGED:
        messages = []
        for turn in entry.get("turns") or [entry["prompt"]]:
            messages.append({"role": "user", "content": turn})
            response = vllm_response(tracing.record(messages, **PAIR))
            request = {"model": "target", "messages": messages, "temperature": 0, "max_tokens": 20}
            tags = {"category": entry["category"]}
            rows.append(json.dumps({"request": request, "response": response, "metadata": tags}))
            messages.append(response["choices"][0]["message"])
    write_lines("served.jsonl", rows)


def counts(histogram):
    """Return the steps, the drafted tokens, the accepted ones, and the accepted ones by slot."""
    steps = sum(histogram)
    by_slot = [sum(histogram[slot:]) for slot in range(1, len(histogram))]
    return steps, steps * len(by_slot), sum(by_slot), by_slot


def vllm_log(histograms):
    for minute, histogram in enumerate(histograms):
        steps, drafted, accepted, by_slot = counts(histogram)
        rates = ", ".join(f"{count / steps:.3f}" for count in by_slot)
        yield (
            f"INFO 12-26 10:{minute:02}:00 [metrics.py:120] SpecDecoding metrics: "
            f"Mean acceptance length: {1 + accepted / steps:.2f}, Accepted: {accepted} tokens, "
            f"Drafted: {drafted} tokens, Per-position acceptance rate: {rates}, "
            f"Avg Draft acceptance rate: {accepted / drafted:.1%}"
        )


def sglang_log(histograms):
    for minute, histogram in enumerate(histograms):
        steps, drafted, accepted, _ = counts(histogram)
        yield (
            f"[2026-12-26 10:{minute:02}:00] Decode batch, #running-req: {minute + 1}, "
            f"accept len: {1 + accepted / steps:.2f}, accept rate: {accepted / drafted:.2f},"
        )


def llama_cpp_log(histograms):
    for task, histogram in enumerate(histograms):
        steps, drafted, accepted, _ = counts(histogram)
        start = f"slot print_timing: id  0 | task {task} |"
        yield f"{start}        eval time =    1000.00 ms / {1 + steps + accepted:5} tokens"
        yield (
            f"{start} draft acceptance = {accepted / drafted:.5f} ({accepted:5} accepted / "
            f"{drafted:5} generated), mean len = {1 + accepted / steps:5.2f}"
        )


def vllm_metrics(histograms):
    steps, drafted, accepted, by_slot = counts(
        [sum(bins) for bins in zip(*histograms, strict=True)]
    )
    yield f"vllm:spec_decode_num_drafts_total {steps}"
    yield f"vllm:spec_decode_num_draft_tokens_total {drafted}"
    yield f"vllm:spec_decode_num_accepted_tokens_total {accepted}"
    for slot, count in enumerate(by_slot):
        yield f'vllm:spec_decode_num_accepted_tokens_per_pos_total{{position="{slot}"}} {count}'


def write_counters():
    write_lines("counters/vllm.log", vllm_log(HISTOGRAMS))
    write_lines("counters/vllm.prom", vllm_metrics(HISTOGRAMS))
    write_lines("counters/sglang.log", sglang_log(HISTOGRAMS))
    write_lines("counters/llama.log", llama_cpp_log(HISTOGRAMS))
    write_lines("counters/falling.log", vllm_log([*HISTOGRAMS, *[(90, 10, 0, 0)] * 5]))
