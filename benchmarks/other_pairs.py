"""The fault bench's cases beyond the demo: drafters that it trains, and a draft model.

GPT-2 is no chat model, and loops after a sentence or two of greedy text. So a prompt is the start
of a sentence, and an answer is either short or sampled. A case has four answers.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import tracing
from benchmarks.fault_cases import Case, Cases, Truth, probed, texts_in
from tests.planted import FAULTS, FURTHER, Fault, planted, where
from tracing.format.trace import Trace

GPT2 = "openai-community/gpt2"
DISTILGPT2 = "distilbert/distilgpt2"

_OPENING_WORDS = 10
_ANSWERS_A_CASE = 4
_SAMPLINGS: tuple[dict[str, Any], ...] = (
    {"max_new_tokens": 32},
    {"max_new_tokens": 48, "temperature": 0.7, "top_k": 20},
)
_SOUND_RUNS = 16
_SOUND_RUNS_OF_DRAFT_MODEL = 8
_FAMILIAR_RUNS = 12  # the first sound runs, whose text is of the kind that was trained on

# Two layers and three drafts, so that training takes minutes on one core.
_SMALL_DRAFTER = (
    *("--max-new-tokens", "32", "--block-size", "4", "--anchors", "16", "--steps", "160"),
    *("--set", "num_hidden_layers=2", "--set", 'layer_types=["full_attention","full_attention"]'),
)
_TRAINING_PROMPTS = 1280
_TAPS = [1, 5, 8, 10]  # those that `train` chooses in GPT-2
_MASK = 50256


def _wrong_taps(name: str, ids: list[int]) -> Fault:
    return Fault(f"layer ids {name}", {"target_layer_ids": ids}, {"target_layer_ids": _TAPS})


_FOR_ANY_TARGET = {
    "anchor's row drafts",
    "causal block",
    "RoPE theta too high",
    "RoPE theta too low",
    "RoPE's layout",
    "embedding scaled",
    "norms plus one",
    "crude quantisation",
    "noisy weights",
    "a layer lost",
    "heads misordered",
    "projection untrained",
    "selector inverted",
}
_DRAFTER_FAULTS = (
    _wrong_taps("one too high", [tap + 1 for tap in _TAPS]),
    _wrong_taps("one too low", [tap - 1 for tap in _TAPS]),
    _wrong_taps("reversed", _TAPS[::-1]),
    _wrong_taps("shuffled", [5, 1, 10, 8]),
    Fault("mask is a word", {"mask_token_id": 1000}, {"mask_token_id": _MASK}),
    *(fault for fault in FAULTS + FURTHER if fault.name in _FOR_ANY_TARGET),
)
# Each gives a tensor's new value or None, from its name and value.
_DRAFT_MODEL_FAULTS: dict[str, Callable[..., Any]] = {
    "noisy weights": where("mlp.", lambda x: x + x.std() * torch.randn_like(x)),
    "slightly noisy weights": where("mlp.", lambda x: x + 0.3 * x.std() * torch.randn_like(x)),
    "a layer lost": where("h.3.", torch.zeros_like),
    "norms plus one": where("ln_", lambda x: x + 1),
    "attention transposed": where("attn.c_proj.weight", lambda x: x.T),
    "positions lost": where("wpe", torch.zeros_like),
}


def _opening(text: str) -> str:
    return " ".join(text.split()[:_OPENING_WORDS])


def _train(target: str, prompts: list[str], flags: tuple[str, ...], drafter: Path) -> str:
    """Train a drafter with the project's own command, unless that is done. Return its folder."""
    if not (drafter / "training.json").exists():
        file = drafter.with_suffix(".jsonl")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(json.dumps({"prompt": prompt}) + "\n" for prompt in prompts))
        words = ["--target", target, "--raw", "--prompts", str(file), "--out", str(drafter)]
        subprocess.run([sys.executable, "-m", "tracing.cli", "train", *words, *flags], check=True)
    return str(drafter)


def _options(drafter: str, number: int) -> dict[str, Any]:
    sampling = _SAMPLINGS[number % len(_SAMPLINGS)]
    return {"target": GPT2, "drafter": drafter, "raw": True, **sampling}


@cache
def _sound_run(folder: Path, drafter: str, number: int) -> list[Trace]:
    """Record the answers of a run with no fault. None of its prompts was trained on."""
    file = "gsm8k-test-200.jsonl" if number < _FAMILIAR_RUNS else "self-instruct.jsonl"
    texts = texts_in(folder / file)
    first = number * _ANSWERS_A_CASE
    options = _options(drafter, number) | {"block_size": 4}
    return [
        tracing.record(_opening(texts[index]), seed=index, **options)
        for index in range(first, first + _ANSWERS_A_CASE)
    ]


def _redrafted(sound: list[Trace], options: dict[str, Any]) -> list[Trace]:
    """Draft along the answers of a sound run, which gives a real run's steps."""
    return [
        tracing.replay(prompt=trace.prompt.text, completion=trace.output.text, **options)
        for trace in sound
        if len(trace.output.token_ids) > 2  # a replay needs two tokens before the end token
    ]


def _length(traces: list[Trace]) -> float | None:
    return tracing.summarize(traces).acceptance_length


def _sound_drafter(folder: Path, drafter: str, number: int) -> Case:
    return probed(_sound_run(folder, drafter, number), Truth())


def _faulty_drafter(folder: Path, drafter: str, fault: Fault, number: int) -> Case:
    sound = _sound_run(folder, drafter, number)
    options = _options(drafter, number)
    truth = Truth(fault.name, fault.right(drafter), _length(_redrafted(sound, options)))
    with tempfile.TemporaryDirectory() as copy:
        return probed(_redrafted(sound, options | planted(fault, drafter, Path(copy))), truth)


def second_target_cases(folder: Path, out: Path) -> Cases:
    """Train a small drafter for GPT-2 in `out`, and yield its sound and its faulty cases."""
    questions = texts_in(folder / "gsm8k-train.jsonl")[:_TRAINING_PROMPTS]
    drafter = _train(GPT2, list(map(_opening, questions)), _SMALL_DRAFTER, out / "gpt2-drafter")
    for number in range(_SOUND_RUNS):
        yield f"sound {number}", partial(_sound_drafter, folder, drafter, number)
    for number, fault in enumerate(_DRAFTER_FAULTS):
        yield fault.name, partial(_faulty_drafter, folder, drafter, fault, number % _FAMILIAR_RUNS)


def _untrained(prompts: list[str], drafter: str, options: dict[str, Any]) -> Case:
    traces = [tracing.record(prompt, drafter=drafter, **options) for prompt in prompts]
    return probed(traces, Truth("trained for 12 steps"))


def untrained_cases(folder: Path, out: Path) -> Cases:
    """Train a drafter for DistilGPT-2 for 12 steps, in which it learns only to draft newlines."""
    questions = texts_in(folder / "gsm8k-train.jsonl")[:32]
    flags = ("--max-new-tokens", "48", "--steps", "12")
    drafter = _train(DISTILGPT2, questions, flags, out / "distilgpt2-drafter")
    questions = texts_in(folder / "gsm8k-test-200.jsonl")[:_ANSWERS_A_CASE]
    prompt_sets = {"questions": questions, "openings": list(map(_opening, questions))}
    samplings = {"short": _SAMPLINGS[0], "long": {"max_new_tokens": 96}, "sampled": _SAMPLINGS[1]}
    for kind, prompts in prompt_sets.items():
        for name, sampling in samplings.items():
            yield f"{kind} {name}", partial(_untrained, prompts, drafter, sampling)


def _save_damaged(damage: Callable[..., Any], folder: str) -> None:
    model = AutoModelForCausalLM.from_pretrained(DISTILGPT2)
    torch.manual_seed(0)
    for name, weight in model.named_parameters():
        if (changed := damage(name, weight.data)) is not None:
            weight.data = changed.contiguous()
    model.save_pretrained(folder)
    AutoTokenizer.from_pretrained(DISTILGPT2).save_pretrained(folder)


def _sound_draft_model(folder: Path, number: int) -> Case:
    return Case(_sound_run(folder, DISTILGPT2, number), None, Truth())


def _faulty_draft_model(folder: Path, fault: str, number: int) -> Case:
    sound = _sound_run(folder, DISTILGPT2, number)
    options = _options(DISTILGPT2, number) | {"block_size": 4}
    truth = Truth(fault, None, _length(_redrafted(sound, options)))
    with tempfile.TemporaryDirectory() as copy:
        _save_damaged(_DRAFT_MODEL_FAULTS[fault], copy)
        return Case(_redrafted(sound, options | {"drafter": copy}), None, truth)


def draft_model_cases(folder: Path) -> Cases:
    """Yield the cases of DistilGPT-2 drafting for GPT-2. The probe takes no draft model."""
    for number in range(_SOUND_RUNS - _SOUND_RUNS_OF_DRAFT_MODEL, _SOUND_RUNS):
        yield f"sound {number}", partial(_sound_draft_model, folder, number)
    for place, fault in enumerate(_DRAFT_MODEL_FAULTS, start=1):
        yield fault, partial(_faulty_draft_model, folder, fault, _SOUND_RUNS - place)
