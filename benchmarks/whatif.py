"""Exact what-if on the demo pair: its cost, and its steps against those of real runs.

python -m benchmarks.whatif PROMPTS COUNT measures the second.
"""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import tracing
from benchmarks.timing import Rows, in_turns, ratio, seconds
from tracing.bundled.gallery import example
from tracing.engines.model_cache import MODELS
from tracing.features.whatif.drafting import draft
from tracing.features.whatif.lattices import limit_of
from tracing.features.whatif.policies import usual
from tracing.features.whatif.simulate import spent
from tracing.request.options import options_from
from tracing.request.prompt_files import read_prompts
from tracing.runs.tables.header import header_of

_REAL = {
    "chain": {},
    "no-selector": {"selector": False},
    "verify:3": {"verify": 3},
    "block:4": {"block_size": 4},
    "ngram": {"drafter": "ngram"},
}


def exact(work: Path) -> Rows:
    for name in ("arithmetic", "code", "prose"):
        generate = partial(tracing.record, example(name).prompt.text, max_new_tokens=256)
        options = options_from(trace := generate(), {})
        with MODELS.pytorch(options) as engine:
            given = (trace, limit_of(header_of(trace)), [trace.run.slots], options.settings)
            (lattices,) = draft(engine, *given).values()
            generated, drafted = in_turns(generate, partial(draft, engine, *given), rounds=4)
        tokens = len(trace.output.token_ids)
        yield f"Every position over generating, {name}, {tokens} tokens", ratio(drafted, generated)
        times = {x.spec: seconds(partial(spent, x, lattices)) for x in usual(trace.run)}
        slowest = max(times, key=times.__getitem__)
        yield f"A run over its slowest policy, {slowest}", f"{min(generated) / times[slowest]:.0f}"


def against_real_runs(prompts: str, count: int) -> None:
    texts = [request.text for request in read_prompts(prompts)[:count]]

    def runs(**options: object) -> list[tracing.Trace]:
        return [
            tracing.record(x, max_new_tokens=128, seed=i, **options) for i, x in enumerate(texts)
        ]

    real = {spec: runs(**options) for spec, options in _REAL.items()}
    found = tracing.whatif(real["chain"], policies=list(_REAL))["policies"].set_index("policy")
    quick = tracing.whatif(real["chain"])
    for spec, traces in real.items():
        length = tracing.summarize(traces).acceptance_length
        steps = sum(len(trace.steps) for trace in traces)
        print(f"{spec}: {found.steps[spec]} steps, really {steps} ({length:.2f} tokens a step)")
    print(quick["variants"], quick["blocks"], sep="\n", flush=True)
    sampled = [*runs(temperature=0.8, top_p=0.95), *runs(temperature=1.0, top_k=20)]
    expected = [tracing.whatif(x, policies="chain")["policies"].steps[0] for x in sampled]
    gaps = np.subtract(expected, [len(trace.steps) for trace in sampled])
    error = gaps.std(ddof=1) * len(gaps) ** 0.5
    print(
        f"Sampled: {sum(expected):.0f} steps, really {sum(expected) - gaps.sum():.0f} ± {error:.0f}"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["DFLASH2_LENS_CACHE"] = folder
        against_real_runs(sys.argv[1], int(sys.argv[2]))
