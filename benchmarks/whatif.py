"""Exact what-if on the demo pair: its cost, and its steps against those of real runs.

python -m benchmarks.whatif PROMPT_FILE COUNT measures the second.
"""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import tracing
from benchmarks.timing import Rows, in_turns, ratio, seconds
from tracing.bundled.gallery import example
from tracing.engines.model_cache import MODELS
from tracing.features.whatif.drafting import draft
from tracing.features.whatif.lattices import limit_of
from tracing.features.whatif.policies import usual_policies
from tracing.features.whatif.simulate import spent
from tracing.kinds.reading import read_prompts
from tracing.request.options import options_from
from tracing.runs.tables.header import header_of

# The options with which a real run drafts as each policy does.
_OPTIONS_OF_POLICY: dict[str, dict[str, Any]] = {
    "chain": {},
    "no-selector": {"selector": False},
    "verify:3": {"verify": 3},
    "block:4": {"block_size": 4},
    "ngram": {"drafter": "ngram"},
}


def exact(work: Path) -> Rows:
    """Time drafting at every position of an answer, and each usual policy, against a run."""
    for name in ("arithmetic", "code", "prose"):
        generate = partial(tracing.record, example(name).prompt.text, max_new_tokens=256)
        trace = generate()
        options = options_from(trace, {})
        with MODELS.pytorch(options) as engine:
            limit = limit_of(header_of(trace))
            draft_all = partial(draft, engine, trace, limit, [trace.run.slots], options.settings)
            (lattices,) = draft_all().values()
            generating_times, drafting_times = in_turns(generate, draft_all, rounds=4)
        label = f"Every position over generating, {name}, {len(trace.output.token_ids)} tokens"
        yield label, ratio(drafting_times, generating_times)

        policy_times = {
            policy.spec: seconds(partial(spent, policy, lattices))
            for policy in usual_policies(trace.run)
        }
        slowest = max(policy_times, key=lambda spec: policy_times[spec])
        times_faster = min(generating_times) / policy_times[slowest]
        yield f"A run over its slowest policy, {slowest}", f"{times_faster:.0f}"


def against_real_runs(prompts: str, count: int) -> None:
    """Print the steps that what-if predicts beside those that real runs take."""
    texts = [request.text for request in read_prompts(prompts)[:count]]
    _compare_greedy(texts)
    _compare_sampled(texts)


def _compare_greedy(texts: list[str]) -> None:
    real = {spec: _record_all(texts, **options) for spec, options in _OPTIONS_OF_POLICY.items()}
    exact_frames = tracing.whatif(real["chain"], policies=list(_OPTIONS_OF_POLICY))
    predicted = exact_frames["policies"].set_index("policy").steps
    quick_frames = tracing.whatif(real["chain"])
    for spec, traces in real.items():
        length = tracing.summarize(traces).acceptance_length
        steps = sum(len(trace.steps) for trace in traces)
        print(f"{spec}: {predicted[spec]} steps, really {steps} ({length:.2f} tokens a step)")
    print(quick_frames["variants"], quick_frames["blocks"], sep="\n", flush=True)


def _compare_sampled(texts: list[str]) -> None:
    traces = _record_all(texts, temperature=0.8, top_p=0.95)
    traces += _record_all(texts, temperature=1.0, top_k=20)
    expected = [tracing.whatif(trace, policies="chain")["policies"].steps[0] for trace in traces]
    real = [len(trace.steps) for trace in traces]
    gaps = np.subtract(expected, real)
    standard_error = gaps.std(ddof=1) * len(gaps) ** 0.5  # of the gaps' sum
    print(f"Sampled: {sum(expected):.0f} steps, really {sum(real)} ± {standard_error:.0f}")


def _record_all(texts: list[str], **options: Any) -> list[tracing.Trace]:
    return [
        tracing.record(text, max_new_tokens=128, seed=seed, **options)
        for seed, text in enumerate(texts)
    ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["DFLASH2_LENS_CACHE"] = folder
        against_real_runs(sys.argv[1], int(sys.argv[2]))
