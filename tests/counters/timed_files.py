"""Servers' files with known speeds, in each engine's form."""

import json
import random

VLLM_START = (
    "INFO 09-02 09:59:00 [core.py:1] Initializing a V1 LLM engine (v0.28.0) with config: "
    "model='{}', speculative_config=None, tokenizer='t'\n"
)
PLAIN = {1: 100, 4: 380, 32: 2400}  # tokens a second, by running requests
DRAFTING = {1: 250, 4: 570, 32: 1800}


def vllm_line(speed, running, prompt=0.0, rank=0):
    return (
        f"(APIServer pid=4) INFO 09-02 10:00:00 [loggers.py:271] Engine {rank:03}: Avg prompt "
        f"throughput: {prompt:.1f} tokens/s, Avg generation throughput: {speed:.1f} tokens/s, "
        f"Running: {running} reqs, Waiting: 0 reqs, GPU KV cache usage: 3.1%\n"
    )


def vllm_drafts(tokens, survival):
    """The line on the drafts of an interval with about so many tokens."""
    length = 1 + sum(survival)
    steps = round(tokens / length)
    survived = [round(steps * share) for share in survival]
    accepted = sum(survived)
    drafted = steps * len(survival)
    rates = ", ".join(f"{count / steps:.3f}" for count in survived)
    return (
        "(APIServer pid=4) INFO 09-02 10:00:00 [metrics.py:120] SpecDecoding metrics: Mean "
        f"acceptance length: {1 + accepted / steps:.2f}, Accepted throughput: {accepted / 10:.2f} "
        f"tokens/s, Drafted throughput: {drafted / 10:.2f} tokens/s, Accepted: {accepted} tokens, "
        f"Drafted: {drafted} tokens, Per-position acceptance rate: {rates}, Avg Draft acceptance "
        f"rate: {accepted / drafted:.1%}\n"
    )


def vllm_log(speeds, survival=None, intervals=6, seed=0, noise=0.01):
    """Each load in turn: a ramp with prefill, steady intervals, a tail, and an idle line."""
    rng = random.Random(seed)
    lines = []
    for running, speed in speeds.items():
        steady = [(rng.gauss(speed, noise * speed), running, 0) for _ in range(intervals)]
        for interval in [(speed / 3, running, 900), *steady, (speed / 5, 0, 0), (0, 0, 0)]:
            lines.append(vllm_line(*interval))
            if survival and interval[0]:
                lines.append(vllm_drafts(10 * interval[0], survival))
    return "".join(lines)


def sglang_line(speed, running, held, rank=0):
    return (
        f"[2025-11-04 09:15:00 DP{rank} TP0] Decode batch, #running-req: {running}, "
        f"#token: {held}, token usage: 0.01, gen throughput (token/s): {speed:.2f}, "
        "#queue-req: 0\n"
    )


SGLANG_PREFILL = "[2025-11-04 09:15:00 DP0 TP0] Prefill batch, #new-seq: 1, #running-req: 0\n"


def llama_log(requests, named_on_each_line=True):
    """The log of some requests, each as its slot, start, end and tokens a second."""
    events = []
    for task, (slot, start, end, speed) in enumerate(requests):
        name = f"id {slot:2} | task {task} | "
        tokens = round(speed * (end - start))
        timing = (
            f"       eval time = {1000 * (end - start):10.2f} ms / {tokens:5} tokens "
            f"({1000 / speed:8.2f} ms per token, {speed:8.2f} tokens per second)"
        )
        prompt = "prompt eval time = 10.00 ms / 90 tokens ( 0.11 ms per token, 9000.00 tokens per second)"  # noqa: E501
        events.append((start, f"slot launch_slot_: {name}processing task, is_child = 0"))
        if named_on_each_line:
            events += [(end, f"slot print_timing: {name}{line}") for line in (prompt, timing)]
        else:
            events.append((end, f"slot print_timing: {name}\n{prompt}\n{timing}"))
        events.append((end, f"slot      release: {name}stop processing: n_tokens = 9"))
    events.sort(key=lambda event: event[0])
    return "".join(f"{int(time // 60)}.{time % 60:06.3f}.000 I {text}\n" for time, text in events)


def dump(prefix, labels='{engine="0",model_name="m"}', time="", **values):
    return "".join(f"{prefix}:{name}{labels} {value} {time}\n" for name, value in values.items())


def vllm_dump(running, passes, turns, seconds):
    """A dump after so many passes, in which requests had so many turns of three tokens."""
    return dump(
        "vllm",
        num_requests_running=running,
        generation_tokens_total=3 * turns,
        iteration_tokens_total_count=passes,
        time_to_first_token_seconds_count=0,
        inter_token_latency_seconds_count=turns,
        inter_token_latency_seconds_sum=seconds,
    )


def bench_result(speed, concurrency=None, rate="inf", tpot=10.0, answer=200):
    return {
        "model_id": "m",
        "request_rate": rate,
        "max_concurrency": concurrency,
        "duration": 50 * answer / speed,
        "completed": 50,
        "total_input_tokens": 5000,
        "total_output_tokens": 50 * answer,
        "output_throughput": speed,
        "mean_tpot_ms": tpot,
    }


def bench_json(*arguments, **options):
    return json.dumps(bench_result(*arguments, **options)) + "\n"


def bench_text(speed, concurrency=None, rate=None, tpot=10.0, length=None):
    rows = {
        "Successful requests": 50,
        "Maximum request concurrency": concurrency,
        "Request rate configured (RPS)": rate,
        "Benchmark duration (s)": f"{10_000 / speed:.2f}",
        "Total input tokens": 5000,
        "Total generated tokens": 10_000,
        "Output token throughput (tok/s)": f"{speed:.2f}",
        "Peak output token throughput (tok/s)": f"{2 * speed:.2f}",
        "Peak concurrent requests": "50.00",
        "Total token throughput (tok/s)": f"{1.5 * speed:.2f}",
        "Mean TPOT (ms)": f"{tpot:.2f}",
    }
    lines = ["============ Serving Benchmark Result ============"]
    lines += [f"{label + ':':<40} {value:<10}" for label, value in rows.items() if value]
    if length:
        steps = round(10_000 / length)
        lines += [
            "---------------Speculative Decoding---------------",
            f"Acceptance rate (%):                     {100 * (length - 1) / 7:.2f}",
            f"Acceptance length:                       {length:.2f}",
            f"Drafts:                                  {steps}",
            f"Draft tokens:                            {7 * steps}",
            f"Accepted tokens:                         {10_000 - steps}",
        ]
    return "\n".join([*lines, "=" * 50, ""])


def written(folder, **texts):
    """Write each text to a file named for its keyword, and give the paths."""
    paths = [folder / f"{name}.log" for name in texts]
    for path, text in zip(paths, texts.values(), strict=True):
        path.write_text(text)
    return paths


def with_and_without(folder):
    """The logs of a server with no drafter, and with one that pays only at low loads."""
    return written(
        folder, plain=vllm_log(PLAIN), drafting=vllm_log(DRAFTING, (0.8, 0.5, 0.2), seed=1)
    )
