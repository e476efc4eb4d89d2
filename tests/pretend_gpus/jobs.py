"""The table of jobs: every way in which a command or the page loads a model.

A job is a function of a `Shell`. It leaves its results in the current folder, or prints JSON.
"""

import re
from dataclasses import replace
from pathlib import Path
from string import ascii_letters
from unittest import mock

import tracing
from tests.conftest import json_lines
from tests.page import Page
from tests.users_methods import MethodFile
from tracing.bundled import gallery, workload
from tracing.features.doctor.probing import search
from tracing.features.selftest.small import SmallModels
from tracing.request.options import resolve

PROMPT = "abcabcab"
SHORT = ("--max-new-tokens", 6)
# So hot that even a random drafter has some drafts accepted.
SAMPLED = ("--temperature", 3, "--seed", 1, "--max-new-tokens", 10)
NARROWED = ("--top-k", 200, "--top-p", 0.98, "--min-p", 0.01, "--repetition-penalty", 1.1)
TRAINING = ("--max-new-tokens", 6, "--batch-size", 2, "--anchors", 2)


def write_inputs(shell):
    """Write the files that the jobs read, with traces for those that examine one."""
    Path("prompts.txt").write_text("one\ntwo\n")
    Path("training.txt").write_text("".join(f"{number}\n" for number in range(10)))
    json_lines(Path("log.jsonl"), [{"prompt": text, "completion": "abcabc"} for text in "ab"])
    MethodFile(Path("lab"), shell.zoo / "dflash2")
    traces = {
        "greedy": [*shell.models(), "--max-new-tokens", 12],
        "hybrid": [*shell.models("hybrid"), *SHORT],
        "sampled": [*shell.models("dense", "dspark"), *SAMPLED, *NARROWED],
        "draft-model": [*shell.models("dense", "small-model"), *SAMPLED],
    }
    traces["own"] = [*_own_method(shell, Path.cwd(), "Mixed"), *SAMPLED]
    for name, words in traces.items():
        shell("trace", *words, "--prompt", PROMPT, "--out", f"{name}.json")


def trace(target, drafter, *words, prompt=PROMPT):
    """The job that traces one prompt into a.json."""

    def job(shell):
        models = shell.models(target, drafter)
        shell("trace", *models, *words, "--prompt", prompt, "--out", "a.json")

    return job


def on_trace(command, name, *words):
    """The job that gives a command one of the inputs' traces."""
    return lambda shell: shell(command, shell.inputs / f"{name}.json", *words)


def with_own_method(name, command, *words):
    """The job that gives a command one of a user's methods. Any trace is of the wrapper."""

    def job(shell):
        subject = ["--prompt", PROMPT] if command == "trace" else [shell.inputs / "own.json"]
        shell(command, *subject, *_own_method(shell, shell.inputs, name), *words)

    return job


def trace_a_set(shell):
    prompts = shell.inputs / "prompts.txt"
    shell("trace", *shell.models(), *SHORT, "--prompts", prompts, "--out", "set")


def replay_a_log(shell):
    shell("replay", *shell.models(), "--prompts", shell.inputs / "log.jsonl", "--out", "log")


def replay_a_completion(shell):
    text = ("--prompt", PROMPT, "--completion", "cabcab")
    sampling = ("--temperature", 1, *NARROWED)
    shell("replay", *shell.models("dense", "small-model"), *text, *sampling, "--out", "a.json")


def calibrate(shell):
    """Time the target for both kinds of what-if. The quick one needs a trace of this machine."""
    trace("dense", "dflash2", "--max-new-tokens", 6, "--block-size", 2)(shell)
    shell("whatif", "a.json", "--calibrate", "--json")
    shell("whatif", "a.json", "--calibrate", "--policy", "chain")


def probe(shell, *words):
    """The doctor's probe, with one short control text in place of two long ones."""
    with mock.patch.multiple(search, _CONTROL_PROMPTS=("Why?",), _CONTROL_TOKENS=32):
        shell("doctor", shell.inputs / "greedy.json", "--probe", *words, "--json")


def bench(shell):
    words = ("--prompts", shell.inputs / "prompts.txt", "--limit", 1, "--out", "bench", "--json")
    shell("bench", *shell.models(), *SHORT, *words)


def train(shell, steps=1):
    data = ("--target", shell.zoo / "dense", "--prompts", shell.inputs / "training.txt")
    shell("train", *data, *TRAINING, "--steps", steps, "--out", "drafter")


def resume_training(shell):
    train(shell, steps=2)


def train_and_resume(shell):
    train(shell)
    resume_training(shell)


def fine_tune(shell):
    models = ("--target", shell.zoo / "hybrid", "--init", shell.zoo / "dspark")
    data = ("--logged", shell.inputs / "log.jsonl", "--general", shell.inputs / "prompts.txt")
    shell("train", *models, *data, *TRAINING, "--steps", 1, "--out", "tuned")


def train_on_its_own_prompts(shell):
    """A target always writes 128 prompts, so this takes the small model, which no card splits."""
    words = ("--self-prompts", 40, "--method", "dflash", "--steps", 1, "--out", "drafter")
    shell("train", "--target", shell.zoo / "small-model", "--max-new-tokens", 4, *words)


def examples(shell):
    """Two of the gallery's examples, with a pair from the zoo in place of the demo."""
    chosen = [
        replace(example, prompt=PROMPT)
        for example in gallery.EXAMPLES
        if example.name in ("arithmetic", "sampling")
    ]
    record = tracing.record

    def record_with_the_zoo(prompt, **options):
        return record(prompt, **options | _pair(shell))

    with (
        mock.patch.object(gallery, "EXAMPLES", chosen),
        mock.patch.object(workload, "WORKLOAD", ()),  # a set, its costs and lattices have rows
        mock.patch.object(tracing, "record", record_with_the_zoo),
    ):
        shell("examples", "--out", "examples")


def page(shell):
    """The app's jobs, which run in a thread of their own."""
    shell.commands.add("serve")
    app = Page(options=resolve(_pair(shell)))
    run = app.job("run", text=PROMPT, earlier=[], settings=app.settings)["address"]["run"]
    app.job("look_inside", scope=run, step=0)
    app.job("draft_everywhere", scope=run, more="", settings=app.settings)
    shell.printed.append(app.call("inside", scope=run, step=0))
    shell.printed.append(app.call("exact", scope=run, costs=""))


def selftest_without(pattern):
    """The job that runs the self-test, less the checks on small models whose names match."""
    every_check = SmallModels.checks

    def chosen_checks(models):
        return [
            (name, check) for name, check in every_check(models) if not re.search(pattern, name)
        ]

    def job(shell):
        with mock.patch.object(SmallModels, "checks", chosen_checks):
            shell("selftest", "--json")

    return job


def _own_method(shell, inputs, name):
    return ["--target", shell.zoo / "dense", "--drafter", f"{inputs}/lab/methods.py:{name}"]


def _pair(shell):
    return {"target": shell.zoo / "dense", "drafter": shell.zoo / "dflash2", "max_new_tokens": 6}


# The self-test stands apart, since its report is meant to differ between machines. It is slow
# under the pretence, so only its unquantised hybrid pair gets every check.
SELFTEST = selftest_without(r"(DFlash|DSpark): (rollback|tracing)|quantised")
SHORT_SELFTEST = selftest_without(r"^(?!.*DFlash2: lossless)")
JOBS = {
    "trace": trace("dense", "dflash2", *SHORT),
    "trace, hybrid, sampled": trace("hybrid", "dflash2", *SAMPLED, *NARROWED),
    "trace, DFlash": trace("dense", "dflash", *SAMPLED),
    "trace, DSpark": trace("dense", "dspark", *SAMPLED),
    "trace, reduced vocabulary": trace("dense", "reduced-vocabulary", *SAMPLED),
    "trace, draft model": trace("dense", "small-model", *SAMPLED),
    "trace, n-gram": trace(
        "hybrid", "ngram", *SAMPLED, "--set", "min_ngram=1", prompt=ascii_letters
    ),
    "trace, plain": trace("dense", "none", *SAMPLED),
    "trace, ablated": trace("dense", "dflash2", *SHORT, "--ablate", "layer:2"),
    "trace, copying the cache": trace(
        "hybrid", "dflash", *SHORT, "--engine-arg", "copy_and_replay=true"
    ),
    "trace, a user's function": with_own_method("repeat", "trace", *SHORT, "--out", "a.json"),
    "trace, a user's wrapper": with_own_method("Mixed", "trace", *SAMPLED, "--out", "a.json"),
    "trace, a set": trace_a_set,
    "replay, ablated": on_trace("replay", "hybrid", "--ablate", "convolution", "--out", "a.json"),
    "replay, sampled": on_trace("replay", "sampled", "--out", "a.json"),
    "replay, a user's wrapper": with_own_method("Mixed", "replay", "--out", "a.json"),
    "replay, a log": replay_a_log,
    "replay, a completion": replay_a_completion,
    "check": on_trace("check", "hybrid", "--json"),
    "whatif": on_trace("whatif", "greedy", "--exact", "--json"),
    "whatif, sampled": on_trace("whatif", "sampled", "--exact", "--json"),
    "whatif, draft model": on_trace("whatif", "draft-model", "--exact", "--json"),
    "whatif, a user's wrapper": with_own_method("Mixed", "whatif", "--exact", "--json"),
    "whatif, calibrated": calibrate,
    "inside": on_trace("inside", "greedy", "--step", 0, "--out", "a.json", "--json"),
    "doctor": probe,
    "bench": bench,
    "train, resumed": train_and_resume,
    "train, fine-tuning": fine_tune,
    "examples": examples,
    "the page": page,
}
