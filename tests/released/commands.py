"""Running the command line in this process, on the tiny pair, and interrupting it."""

import contextlib
import io
import json
import os
from pathlib import Path
from unittest.mock import patch

import torch

import tracing
from tracing.cli.main import main

PAIR = {"target": "target", "drafter": "drafter", "device": "cpu", "max_new_tokens": 20}
MODELS = "--target target --drafter drafter --device cpu"
FLAGS = f"{MODELS} --max-new-tokens 20"
INTERRUPTED = 130

# Jobs that can be resumed. A release stores each half done in NAME, and finished in whole-NAME.
JOBS = {
    "prompt-folder": f"trace {FLAGS} --prompts prompts.txt",
    "tagged-set": f"trace {FLAGS} --prompts tagged.jsonl",
    "replayed-log": f"replay {MODELS} --prompts served.jsonl",
    "bench": f"bench {FLAGS} --prompts prompts.txt",
    "collection": "trace --prompts tagged.jsonl --max-new-tokens 20",
    "fine-tune": (
        "train --target target --device cpu --dtype float32 --init drafter --prompts lessons.txt "
        "--logged served.jsonl --general general.txt --max-new-tokens 12 --steps 10"
    ),
}


@contextlib.contextmanager
def working_in(folder):
    """Work in a folder that holds the models, the app's home and the cache."""
    places = {
        "DFLASH2_LENS_HOME": str(Path(folder, "home")),
        "DFLASH2_LENS_CACHE": str(Path(folder, "cache")),
        "GRADIO_TEMP_DIR": str(Path(folder, "uploads")),
    }
    with contextlib.chdir(folder), patch.dict(os.environ, places):
        try:
            yield
        finally:
            tracing.free_models()


def training_in_float32():
    """Hide a processor's bfloat16, so that training gives much the same weights on any."""
    capabilities = dict(torch.cpu.get_capabilities()) | {"avx512_bf16": False}
    return patch.object(torch.cpu, "get_capabilities", return_value=capabilities)


def run(line, *more_words):
    """Run a command, and return its exit status and its standard output."""
    words = [*line.split(), *map(str, more_words)]
    with contextlib.redirect_stdout(io.StringIO()) as output:
        try:
            main(words)
        except SystemExit as ended:
            return ended.code, output.getvalue()
    return 0, output.getvalue()


def status_of(line, *more_words):
    status, _ = run(line, *more_words)
    return status


def json_of(line, *more_words):
    """Return what a command that succeeds prints with --json."""
    status, output = run(line, *more_words, "--json")
    assert status == 0, (line, more_words)
    return json.loads(output)


@contextlib.contextmanager
def once_when(condition, action):
    """Do something once, in the first pass of any model during which a condition holds."""

    def before_pass(module, inputs):
        if condition():
            hook.remove()
            action()

    hook = torch.nn.modules.module.register_module_forward_pre_hook(before_pass)
    try:
        yield
    finally:
        hook.remove()


def ctrl_c_when(condition):
    def press_ctrl_c():
        raise KeyboardInterrupt

    return once_when(condition, press_ctrl_c)
