"""A user's program, which is only type-checked. A line with "wrong" must be an error, and no other.

`assert_type` fails on Any, so it also shows that a type is known.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import assert_type

import pandas as pd
import torch

import dflash2
import tracing


def repeat(tokens: Sequence[int], slots: int) -> list[int]:
    return [tokens[-1]] * slots


class OnlyStarts:
    def start(self, target: object, settings: object, generator: object, hooks: object) -> object:
        return self


trace = tracing.record("one", temperature=1, top_p=0.9, stop="\n", seed=None, reasoning=False)
assert_type(trace, tracing.Trace)
assert_type(trace.steps[0].accepted, int)
tracing.record([{"role": "user", "content": "one"}], stop=["a", "b"], overrides={"block_size": 4})
tracing.record({"messages": []}, target=Path("target"), drafter=Path("drafter"), quantize="4bit")
tracing.record(trace.prompt.messages, device=torch.device("cpu"), dtype=torch.float32)
tracing.record("one", drafter=repeat, hooks=dflash2.Hooks(), published_settings=True)
tracing.record("one", drafter=OnlyStarts(), progress=lambda text, share: len(text))
tracing.record("one", drafter=tracing.load_proposer("ngram"))
paths = tracing.record_many(["one", "two"], "out", max_new_tokens=8)
assert_type(paths, list[Path])
assert_type(tracing.replay(trace, selector=False), tracing.Trace)
assert_type(tracing.replay(prompt="one", completion="two", system="three"), tracing.Trace)
assert_type(tracing.check(trace, device="cpu"), tracing.Check)
assert_type(tracing.summarize(Path().glob("*.json")).acceptance_length, float | None)
assert_type(tracing.compare(trace, "other.json").difference, float)
assert_type(tracing.compare(paths, paths), tracing.Comparison)
assert_type(tracing.compare("a.log", "b.log"), tracing.Comparison | tracing.ServerComparison)
assert_type(tracing.scoreboard(paths, "other")["runs"], pd.DataFrame)
assert_type(tracing.whatif(paths, policies="verify:3", drafter="ngram")["policies"], pd.DataFrame)
assert_type(tracing.doctor(tracing.calibrate(trace), probe=True), pd.DataFrame)
assert_type(tracing.engine_counters("vllm.log").survival, list[float])
assert_type(list(tracing.figures(trace, paths, exact=False)), list[str])

target = dflash2.load_target("target")
settings = dflash2.Settings(stop=["a", "b"], max_new_tokens=8)
for commit in dflash2.generate(target, dflash2.load_drafter("drafter"), [1], settings):
    assert_type(commit.emitted, list[int])

tracing.record("one", temprature=0.7)  # wrong
tracing.record("one", temperature="hot")  # wrong
tracing.record("one", quantize="5bit")  # wrong
tracing.record("one", drafter=3)  # wrong
tracing.check(trace, temperature=0.7)  # wrong
tracing.replay(trace, server="http://127.0.0.1:8000")  # wrong
tracing.recrod("one")  # wrong
dflash2.Settings(top_k=0.5)  # wrong
dflash2.load_targit("target")  # wrong
