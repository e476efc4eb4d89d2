"""Replaying a log: its cost, and how far rounding alone moves its count of steps.

python -m benchmarks.logs PROMPTS COUNT measures the second.
"""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path

import tracing
from benchmarks.timing import Rows, ratio, seconds
from tracing.bundled.gallery import example
from tracing.request.prompt_files import read_prompts

_TOKENS, _ROUNDS = 256, 4


def log_cost(work: Path) -> Rows:
    """Both sides read the prompt, trace every step and save the trace."""
    for name in ("arithmetic", "code", "prose"):
        text, generated, replayed = example(name).prompt.text, [], []
        log = _logged(work / f"{name}.jsonl", [tracing.record(text, max_new_tokens=_TOKENS)])
        for turn in range(1 + _ROUNDS):
            out = work / f"{name}-{turn}"
            generated.append(
                seconds(partial(tracing.record_many, [text], out / "a", max_new_tokens=_TOKENS))
            )
            replayed.append(seconds(partial(tracing.replay_many, log, out / "b")))
        tokens = tracing.summarize(out / "b").tokens
        what = f"A logged token over a generated one, {name}, {tokens} tokens"
        yield what, ratio(replayed[1:], generated[1:])


def rounding(work: Path, prompts: str, count: int) -> None:
    """A sound server in bfloat16 writes the answers, and float32 replays them."""
    texts = [request.text for request in read_prompts(prompts)[:count]]
    served = [tracing.record(text, dtype="bfloat16", max_new_tokens=96) for text in texts]
    paths = tracing.replay_many(_logged(work / "log.jsonl", served), work / "replay")
    ours = [len(tracing.load(path).steps) for path in paths]
    gaps = [len(trace.steps) - steps for trace, steps in zip(served, ours, strict=True)]
    print(f"{sum(gaps):+} of {sum(ours)} steps; by answer: {gaps}")
    print(f"Variance a step: {sum(gap**2 for gap in gaps) / sum(ours):.3f}")


def _logged(path: Path, traces: list[tracing.Trace]) -> Path:
    with path.open("w") as file:
        for trace in traces:
            choice = {"message": {"content": trace.output.text}}
            choice["finish_reason"] = trace.output.finish_reason
            request = {"messages": [one.model_dump() for one in trace.prompt.messages]}
            row = {"request": request | {"temperature": 0}, "response": {"choices": [choice]}}
            print(json.dumps(row), file=file)
    return path


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        rounding(Path(folder), sys.argv[1], int(sys.argv[2]))
