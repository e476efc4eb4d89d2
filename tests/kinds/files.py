"""One file or folder of each kind, with what it holds."""

import gzip
import json
import shutil

import pandas as pd

from tests.conftest import INPUTS, json_lines
from tracing.bundled.assets import asset
from tracing.bundled.gallery import example
from tracing.format.results import Arm, RequestResult, Results
from tracing.kinds.contents import Kind

QUIET_LOG = """\
(APIServer pid=7) INFO 09-02 09:58:41 [api_server.py:1351] vLLM API server version 0.28.0
Loading safetensors checkpoint shards:  50% Completed | 1/2 [00:03<00:03,  3.10s/it]
(APIServer pid=7) INFO:     Application startup complete.
(APIServer pid=7) INFO:     127.0.0.1:51234 - "GET /health HTTP/1.1" 200 OK
"""
ANSWER = "Paris is the capital of France, and has been for most of its history."
REQUEST = {"messages": [{"role": "user", "content": "What is the capital of France?"}]}


def response(text):
    message = {"role": "assistant", "content": text}
    return {"choices": [{"finish_reason": "stop", "message": message}]}


RESPONSE = response(ANSWER)
TIMINGS = {"timings": {"predicted_n": 17, "draft_n": 28, "draft_n_accepted": 12}}

LOG = Kind.SERVER_OUTPUT | Kind.COUNTERS
ANSWERED = Kind.PROMPTS | Kind.ANSWERS
KINDS = {
    "trace.json.gz": Kind.TRACES,
    "set": Kind.TRACES,
    "results.json": Kind.BENCHMARK,
    "benchmark": Kind.BENCHMARK,
    "model": Kind.MODEL,
    "vllm-loop.log": LOG,
    "sglang-dp.log": LOG,
    "llama-paste.txt": LOG,
    "restart.prom": LOG,
    "quiet.txt": Kind.SERVER_OUTPUT,
    "quiet.log.gz": Kind.SERVER_OUTPUT,
    "mlx-rounds.jsonl": Kind.COUNTERS,
    "served.jsonl": ANSWERED | Kind.COUNTERS,
    "collected": ANSWERED | Kind.COUNTERS,
    "answered.jsonl": ANSWERED,
    "prompts.txt": Kind.PROMPTS,
    "table.csv": Kind.PROMPTS,
    "table.parquet": Kind.PROMPTS,
    "picture.png": Kind.UNKNOWN,
    "other.json": Kind.UNKNOWN,
}


def write_all(folder):
    """Write everything in `KINDS` into a folder, and return that."""
    trace = example("arithmetic")
    trace.save(folder / "trace.json.gz")
    trace.save(folder / "set" / "0000.json")
    request = RequestResult(prompt=0, tokens=7, steps=2)
    arm = Arm(drafter="demo", concurrency=1, run=trace.run, requests=[request])
    results = Results(format="dflash2-bench", version=1, dataset="mine", prompts=1, arms=[arm])
    results.save(folder / "results.json")
    results.save(folder / "benchmark" / "results.json")
    (folder / "model").mkdir()
    shutil.copy(asset("drafters", "dflash2", "config.json"), folder / "model")
    for name in KINDS:
        if (INPUTS / name).is_file():
            shutil.copy(INPUTS / name, folder)
    (folder / "quiet.txt").write_text(QUIET_LOG)
    (folder / "quiet.log.gz").write_bytes(gzip.compress(QUIET_LOG.encode("utf-16")))
    served = [{"request": REQUEST, "response": RESPONSE | TIMINGS}] * 2
    json_lines(folder / "served.jsonl", served)
    (folder / "collected").mkdir()
    json_lines(folder / "collected" / "log.jsonl", served)
    json_lines(folder / "answered.jsonl", [{"request": REQUEST, "response": RESPONSE}] * 2)
    (folder / "prompts.txt").write_text("Name a fruit.\nWhat is 12 + 5?\n")
    table = pd.DataFrame({"question": ["What is 2 + 2?", "And 3 + 3?"], "answer": ["4", "6"]})
    table.to_csv(folder / "table.csv", index=False)
    table.to_parquet(folder / "table.parquet")
    (folder / "picture.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)) * 4)
    (folder / "other.json").write_text(json.dumps({"name": "lens", "private": True}))
    return folder
