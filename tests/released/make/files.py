"""What users have on disk, each made as a user would make it, in the current folder."""

import json
import shutil
from pathlib import Path

from tests.released.commands import (
    FLAGS,
    INTERRUPTED,
    JOBS,
    ctrl_c_when,
    once_when,
    status_of,
)
from tests.released.demo_page import FILE_JOBS, open_page
from tests.released.make import inputs
from tests.released.stock_server import responses_in, stock_server
from tracing.features.doctor.probing.search import _CONTROL_PROMPTS, _CONTROL_TOKENS

TRAIN = (
    "train --target target --device cpu --dtype float32 --block-size 4 --set selector_rank=8 "
    "--set selector_top_k=4 --set num_hidden_layers=1 --set intermediate_size=48 "
    '--set layer_types=["full_attention"]'
)


def succeed(line, *more_words):
    assert status_of(line, *more_words) == 0, line


def train_drafter(out, prompts, flags):
    """Train on each prompt several times, so that none is held out."""
    inputs.write_lines("repeated.txt", prompts * 4)
    succeed(f"{TRAIN} {flags} --prompts repeated.txt --out {out}")
    Path("repeated.txt").unlink()
    shutil.rmtree(f"{out}/work")


def write_drafters():
    train_drafter("drafter", inputs.PROMPTS, "--max-new-tokens 20 --steps 100")
    # This one has learnt the answers to the probe's control prompts, so a probe finds it sound.
    flags = f"--max-new-tokens {_CONTROL_TOKENS} --steps 400 --learning-rate 0.01"
    train_drafter("probed-drafter", _CONTROL_PROMPTS, flags)
    question = ("--prompt", _CONTROL_PROMPTS[0])
    succeed(f"trace {FLAGS} --drafter probed-drafter --out probed.json.gz", *question)


def bench_is_half_done():
    results = Path("bench/results.json")
    arms = json.loads(results.read_bytes())["arms"] if results.exists() else []
    return any(arm["prompts_done"] == 2 for arm in arms)


def write_jobs():
    """Run each job to its end, and again until it is half done."""
    half_done = {
        "prompt-folder": Path("prompt-folder/0001.json").exists,
        "tagged-set": Path("tagged-set/0002.json").exists,  # between two turns of a conversation
        "replayed-log": Path("replayed-log/0001.json").exists,
        "bench": bench_is_half_done,
        "fine-tune": Path("fine-tune/model.safetensors").exists,
    }
    for name, condition in half_done.items():
        succeed(JOBS[name], "--out", f"whole-{name}")
        with ctrl_c_when(condition):
            assert status_of(JOBS[name], "--out", name) == INTERRUPTED, name
    Path("whole-bench/report.html").unlink()  # it holds all of Plotly
    shutil.rmtree("whole-fine-tune/work")


def write_collections():
    responses = responses_in(Path("served.jsonl"))
    with stock_server(responses) as server:
        succeed(JOBS["collection"], "--server", server.url, "--out", "whole-collection")
        del responses["five"]
        assert status_of(JOBS["collection"], "--server", server.url, "--out", "collection") == 2


def write_derived_traces():
    source = "whole-tagged-set/0000.json"
    succeed("replay whole-tagged-set --no-selector --out no-selector-set")
    succeed(f"export {source} --steps 2:5 --out excerpt.json")
    succeed(f"export {source} --redact --out redacted.json")
    succeed(f"inside {source} --out insides.json")
    succeed(f"trace {FLAGS} --prompt one --drafter ngram --out ngram.json")
    succeed(f"trace {FLAGS} --prompt one --temperature 0.7 --min-p 0.05 --out sampled.json")


def stop_after_one_trace(page, name):
    earlier = set(Path("home/runs").glob("*/0000.json"))

    def has_saved_one():
        return set(Path("home/runs").glob("*/0000.json")) != earlier

    with once_when(has_saved_one, page.stop):
        page.run_file(name)


def write_home():
    with open_page() as page:
        assert not page.ask("one")["failed"]
        page.open_file("sampled.json")
        page.open_file("counters/vllm.log")
        for name in FILE_JOBS:
            stop_after_one_trace(page, name)


def write_lattices():
    """Keep only these in the cache. Its other tables hold for one version of the code."""
    shutil.rmtree("cache", ignore_errors=True)
    succeed("whatif whole-tagged-set/0000.json --exact")
    for path in Path("cache/tables").iterdir():
        if not path.name.endswith(".lattices.parquet"):
            path.unlink()


def write_all():
    inputs.write_prompts()
    inputs.write_counters()
    write_drafters()
    inputs.write_served_log()
    write_jobs()
    write_collections()
    write_derived_traces()
    write_home()
    write_lattices()
