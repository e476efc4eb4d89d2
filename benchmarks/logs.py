"""Replaying a log: its cost, and how far rounding alone moves its count of steps.

python -m benchmarks.logs PROMPT_FILE COUNT measures the second.
"""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path

import tracing
from benchmarks.timing import Rows, ratio, seconds
from tracing.bundled.gallery import example
from tracing.kinds.reading import read_prompts

_TOKENS = 256
_ROUNDS = 4  # after one that warms up


def log_cost(work: Path) -> Rows:
    """Time the replay of a logged answer against generating it.

    Both sides read the prompt, trace every step and save the trace.
    """
    for name in ("arithmetic", "code", "prose"):
        text = example(name).prompt.text
        log = _write_log(work / f"{name}.jsonl", [tracing.record(text, max_new_tokens=_TOKENS)])
        generating_times = []
        replaying_times = []
        for turn in range(1 + _ROUNDS):
            generated = work / f"{name}-{turn}" / "generated"
            replayed = work / f"{name}-{turn}" / "replayed"
            generate = partial(tracing.record_many, [text], generated, max_new_tokens=_TOKENS)
            replay = partial(tracing.replay_many, log, replayed)
            generating_times.append(seconds(generate))
            replaying_times.append(seconds(replay))
        tokens = tracing.summarize(replayed).tokens
        label = f"A logged token over a generated one, {name}, {tokens} tokens"
        yield label, ratio(replaying_times[1:], generating_times[1:])


def rounding(work: Path, prompts: str, count: int) -> None:
    """Print how many more steps a sound server takes in bfloat16 than its replay in float32."""
    texts = [request.text for request in read_prompts(prompts)[:count]]
    served = [tracing.record(text, dtype="bfloat16", max_new_tokens=96) for text in texts]
    paths = tracing.replay_many(_write_log(work / "log.jsonl", served), work / "replay")
    replayed_steps = [len(tracing.load(path).steps) for path in paths]
    gaps = [len(trace.steps) - steps for trace, steps in zip(served, replayed_steps, strict=True)]
    print(f"{sum(gaps):+} of {sum(replayed_steps)} steps; by answer: {gaps}")
    print(f"Variance a step: {sum(gap**2 for gap in gaps) / sum(replayed_steps):.3f}")


def _write_log(path: Path, traces: list[tracing.Trace]) -> Path:
    """Write the traces' prompts and answers as a server's log of greedy requests."""
    with path.open("w") as file:
        for trace in traces:
            request = {
                "messages": [message.model_dump() for message in trace.prompt.messages],
                "temperature": 0,
            }
            choice = {
                "message": {"content": trace.output.text},
                "finish_reason": trace.output.finish_reason,
            }
            row = {"request": request, "response": {"choices": [choice]}}
            print(json.dumps(row), file=file)
    return path


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        rounding(Path(folder), sys.argv[1], int(sys.argv[2]))
