# Made by `make docs`, from this folder's functions and the declared options.

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import pandas as pd
import plotly.graph_objects as go
import torch

from dflash2.hooks import Hooks
from tracing.api.arguments import Conversation, Method, Traces
from tracing.api.comparing import Runs, compare, scoreboard
from tracing.api.exporting import export, to_html
from tracing.api.notices import RequestWarning, SetWarning
from tracing.api.reading import (
    breakdown,
    engine_counters,
    engine_speeds,
    list_runs,
    load,
    slots,
    steps,
    summarize,
)
from tracing.api.recording import free_models
from tracing.engines.interface import Progress
from tracing.features.doctor import Check
from tracing.features.whatif.own_policy import OwnPolicy
from tracing.format.trace import Trace

__all__ = [
    "RequestWarning",
    "SetWarning",
    "breakdown",
    "calibrate",
    "check",
    "compare",
    "doctor",
    "engine_counters",
    "engine_speeds",
    "export",
    "figures",
    "free_models",
    "inside",
    "list_runs",
    "load",
    "record",
    "record_many",
    "replay",
    "replay_many",
    "scoreboard",
    "slots",
    "steps",
    "summarize",
    "to_html",
    "whatif",
]

def calibrate(
    traces: Traces,
    *,
    progress: Progress = ...,
    target: str | Path | None = None,
    drafter: str | Path | Method | None = None,
    revision: str | None = None,
    drafter_revision: str | None = None,
    device: str | torch.device | None = None,
    dtype: str | torch.dtype | None = None,
    quantize: Literal["none", "4bit", "8bit"] | None = None,
    drafter_dtype: str | torch.dtype | None = None,
    trust_remote_code: bool | None = None,
    allow_pickle: bool | None = None,
    hub_kernels: bool | None = None,
    engine_args: Mapping[str, Any] | None = None,
) -> list[Trace]:
    r"""Return a list of copies of the traces, with the target timed at each verify width.

    `whatif` estimates speeds from those timings. The models are the traces' own, unless the options
    say otherwise.

    Keyword Args:
        target: The large model that answers: a Hugging Face id, or a folder.
        drafter: A drafter or a small language model, by its Hugging Face id or its folder. Or a
            built-in name: demo, demo-dflash, demo-dspark, ngram, mtp or none.
        revision: The target's branch, tag or commit on Hugging Face.
        drafter_revision: The drafter's branch, tag or commit on Hugging Face.
        device: Where the models run: auto, cpu, cuda, cuda:N or mps.
        dtype: The models' precision: float32, bfloat16, float16, or auto, which is bfloat16 on
            a GPU that has it, and otherwise float32.
        quantize: Quantise the target as it loads, with bitsandbytes, so that it needs less
            memory.
        drafter_dtype: The drafter's precision, if it is to differ from the target's.
        trust_remote_code: Allow Python code that comes with the target to run.
        allow_pickle: Allow a target whose weights are pickled, which can run code.
        hub_kernels: Download and run Hugging Face's faster GPU kernels.
        engine_args: An argument for vllm.LLM, or for Transformers' from_pretrained. Give one or
            more, as a dict.
    """

def check(
    trace: Trace | str | Path,
    *,
    progress: Progress = ...,
    target: str | Path | None = None,
    revision: str | None = None,
    device: str | torch.device | None = None,
    dtype: str | torch.dtype | None = None,
    quantize: Literal["none", "4bit", "8bit"] | None = None,
    trust_remote_code: bool | None = None,
    allow_pickle: bool | None = None,
    hub_kernels: bool | None = None,
    engine_args: Mapping[str, Any] | None = None,
) -> Check:
    r"""Return a `Check` of whether a greedy trace's output is what plain decoding gives.

    The target is the trace's own, unless the options say otherwise.

    Keyword Args:
        target: The large model that answers: a Hugging Face id, or a folder.
        revision: The target's branch, tag or commit on Hugging Face.
        device: Where the models run: auto, cpu, cuda, cuda:N or mps.
        dtype: The models' precision: float32, bfloat16, float16, or auto, which is bfloat16 on
            a GPU that has it, and otherwise float32.
        quantize: Quantise the target as it loads, with bitsandbytes, so that it needs less
            memory.
        trust_remote_code: Allow Python code that comes with the target to run.
        allow_pickle: Allow a target whose weights are pickled, which can run code.
        hub_kernels: Download and run Hugging Face's faster GPU kernels.
        engine_args: An argument for vllm.LLM, or for Transformers' from_pretrained. Give one or
            more, as a dict.
    """

def doctor(
    traces: Traces,
    *,
    probe: bool = False,
    progress: Progress = ...,
    target: str | Path | None = None,
    drafter: str | Path | Method | None = None,
    revision: str | None = None,
    drafter_revision: str | None = None,
    device: str | torch.device | None = None,
    dtype: str | torch.dtype | None = None,
    quantize: Literal["none", "4bit", "8bit"] | None = None,
    drafter_dtype: str | torch.dtype | None = None,
    trust_remote_code: bool | None = None,
    allow_pickle: bool | None = None,
    hub_kernels: bool | None = None,
    overrides: Mapping[str, Any] | None = None,
    block_size: int | None = None,
    verify: int | None = None,
    selector: bool | None = None,
    engine_args: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    r"""Return a frame of the faults in some traces, with a row for each finding.

    Its `.attrs` has the `verdict`, the `next_step` and the `segments`. Files of an engine's
    counters may stand among the traces. `probe` loads the models and replays with likely fixes.
    The options are only for that, and those that are not given stay the traces' own.

    Keyword Args:
        target: The large model that answers: a Hugging Face id, or a folder.
        drafter: A drafter or a small language model, by its Hugging Face id or its folder. Or a
            built-in name: demo, demo-dflash, demo-dspark, ngram, mtp or none.
        revision: The target's branch, tag or commit on Hugging Face.
        drafter_revision: The drafter's branch, tag or commit on Hugging Face.
        device: Where the models run: auto, cpu, cuda, cuda:N or mps.
        dtype: The models' precision: float32, bfloat16, float16, or auto, which is bfloat16 on
            a GPU that has it, and otherwise float32.
        quantize: Quantise the target as it loads, with bitsandbytes, so that it needs less
            memory.
        drafter_dtype: The drafter's precision, if it is to differ from the target's.
        trust_remote_code: Allow Python code that comes with the target to run.
        allow_pickle: Allow a target whose weights are pickled, which can run code.
        hub_kernels: Download and run Hugging Face's faster GPU kernels.
        overrides: Change a setting of the drafter's config, as in target_layer_ids=1,14,23,28.
            Give one or more, as a dict.
        block_size: A step's drafts and the token before them: a DFlash2 block of 8 has 7
            drafts. By default, the drafter's own size.
        verify: Draft the whole block, but let the target check only this many drafts. By
            default, all.
        selector: DFlash2's selector chooses drafts that fit together. Without it, each slot's
            draft is chosen on its own.
        engine_args: An argument for vllm.LLM, or for Transformers' from_pretrained. Give one or
            more, as a dict.
    """

def figures(
    *runs: Runs,
    exact: bool = False,
    policies: str | Sequence[str | OwnPolicy] = (),
    costs: str | None = None,
    progress: Progress = ...,
    target: str | Path | None = None,
    drafter: str | Path | Method | None = None,
    revision: str | None = None,
    drafter_revision: str | None = None,
    device: str | torch.device | None = None,
    dtype: str | torch.dtype | None = None,
    quantize: Literal["none", "4bit", "8bit"] | None = None,
    drafter_dtype: str | torch.dtype | None = None,
    trust_remote_code: bool | None = None,
    allow_pickle: bool | None = None,
    hub_kernels: bool | None = None,
    overrides: Mapping[str, Any] | None = None,
    ablate: str | None = None,
    block_size: int | None = None,
    verify: int | None = None,
    selector: bool | None = None,
    engine_args: Mapping[str, Any] | None = None,
) -> dict[str, go.Figure]:
    r"""Return the page's charts as Plotly figures, by name. docs/figures.md lists the names.

    Give one trace or set for its acceptance and what-if, or several to compare them, as one dict
    if they are to have names. A server's counters and the results of `bench` have charts too. A
    chart that the data cannot fill is left out. `exact`, `policies`, `costs` and the options are
    those of `whatif`, and only they can load a model.

    Keyword Args:
        target: The large model that answers: a Hugging Face id, or a folder.
        drafter: A drafter or a small language model, by its Hugging Face id or its folder. Or a
            built-in name: demo, demo-dflash, demo-dspark, ngram, mtp or none.
        revision: The target's branch, tag or commit on Hugging Face.
        drafter_revision: The drafter's branch, tag or commit on Hugging Face.
        device: Where the models run: auto, cpu, cuda, cuda:N or mps.
        dtype: The models' precision: float32, bfloat16, float16, or auto, which is bfloat16 on
            a GPU that has it, and otherwise float32.
        quantize: Quantise the target as it loads, with bitsandbytes, so that it needs less
            memory.
        drafter_dtype: The drafter's precision, if it is to differ from the target's.
        trust_remote_code: Allow Python code that comes with the target to run.
        allow_pickle: Allow a target whose weights are pickled, which can run code.
        hub_kernels: Download and run Hugging Face's faster GPU kernels.
        overrides: Change a setting of the drafter's config, as in target_layer_ids=1,14,23,28.
            Give one or more, as a dict.
        ablate: Switch off a part of the drafter, to see what it is worth: convolution, or
            layer:N for what it reads from the target's layer N.
        block_size: A step's drafts and the token before them: a DFlash2 block of 8 has 7
            drafts. By default, the drafter's own size.
        verify: Draft the whole block, but let the target check only this many drafts. By
            default, all.
        selector: DFlash2's selector chooses drafts that fit together. Without it, each slot's
            draft is chosen on its own.
        engine_args: An argument for vllm.LLM, or for Transformers' from_pretrained. Give one or
            more, as a dict.
    """

def inside(
    trace: Trace | str | Path,
    steps: Iterable[int] | None = None,
    *,
    progress: Progress = ...,
    target: str | Path | None = None,
    drafter: str | Path | Method | None = None,
    revision: str | None = None,
    drafter_revision: str | None = None,
    device: str | torch.device | None = None,
    dtype: str | torch.dtype | None = None,
    quantize: Literal["none", "4bit", "8bit"] | None = None,
    drafter_dtype: str | torch.dtype | None = None,
    trust_remote_code: bool | None = None,
    allow_pickle: bool | None = None,
    hub_kernels: bool | None = None,
    overrides: Mapping[str, Any] | None = None,
    ablate: str | None = None,
    engine_args: Mapping[str, Any] | None = None,
) -> Trace:
    r"""Return a copy of a `Trace` in which these steps, or all, have the drafter's workings.

    Each such step's `inside` holds its layers' predictions, attention and convolution. The models
    are the trace's own, unless the options say otherwise.

    Keyword Args:
        target: The large model that answers: a Hugging Face id, or a folder.
        drafter: A drafter or a small language model, by its Hugging Face id or its folder. Or a
            built-in name: demo, demo-dflash, demo-dspark, ngram, mtp or none.
        revision: The target's branch, tag or commit on Hugging Face.
        drafter_revision: The drafter's branch, tag or commit on Hugging Face.
        device: Where the models run: auto, cpu, cuda, cuda:N or mps.
        dtype: The models' precision: float32, bfloat16, float16, or auto, which is bfloat16 on
            a GPU that has it, and otherwise float32.
        quantize: Quantise the target as it loads, with bitsandbytes, so that it needs less
            memory.
        drafter_dtype: The drafter's precision, if it is to differ from the target's.
        trust_remote_code: Allow Python code that comes with the target to run.
        allow_pickle: Allow a target whose weights are pickled, which can run code.
        hub_kernels: Download and run Hugging Face's faster GPU kernels.
        overrides: Change a setting of the drafter's config, as in target_layer_ids=1,14,23,28.
            Give one or more, as a dict.
        ablate: Switch off a part of the drafter, to see what it is worth: convolution, or
            layer:N for what it reads from the target's layer N.
        engine_args: An argument for vllm.LLM, or for Transformers' from_pretrained. Give one or
            more, as a dict.
    """

def record(
    prompt: Conversation,
    *,
    hooks: Hooks | None = None,
    progress: Progress = ...,
    target: str | Path | None = None,
    drafter: str | Path | Method | None = None,
    revision: str | None = None,
    drafter_revision: str | None = None,
    device: str | torch.device | None = None,
    dtype: str | torch.dtype | None = None,
    quantize: Literal["none", "4bit", "8bit"] | None = None,
    drafter_dtype: str | torch.dtype | None = None,
    trust_remote_code: bool | None = None,
    allow_pickle: bool | None = None,
    hub_kernels: bool | None = None,
    overrides: Mapping[str, Any] | None = None,
    ablate: str | None = None,
    block_size: int | None = None,
    verify: int | None = None,
    selector: bool | None = None,
    draft_sampling: Literal["probabilistic", "greedy"] | None = None,
    temperature: float | None = None,
    top_p: float | None = None,
    top_k: int | None = None,
    min_p: float | None = None,
    presence_penalty: float | None = None,
    frequency_penalty: float | None = None,
    repetition_penalty: float | None = None,
    stop: str | Iterable[str] | None = None,
    seed: int | None = None,
    max_new_tokens: int | None = None,
    published_settings: bool | None = None,
    system: str | None = None,
    reasoning: str | bool | None = None,
    raw: bool | None = None,
    template_args: Mapping[str, Any] | None = None,
    engine: Literal["transformers", "vllm"] | None = None,
    engine_args: Mapping[str, Any] | None = None,
    server: str | None = None,
    timeout: float | None = None,
) -> Trace:
    r"""Answer a prompt, and return the `Trace` of every step.

    The prompt is a text, a list of chat messages, or the body of an OpenAI request. The observers
    that are attached to `hooks` are called at each step. `progress` is called with what is going
    on, and with the share of it that is done, or None.

    Models stay loaded until `free_models`. After Ctrl-C it warns, and returns the steps so far with
    the status "cancelled".

    Keyword Args:
        target: The large model that answers: a Hugging Face id, or a folder. Default:
            'HuggingFaceTB/SmolLM2-135M-Instruct'.
        drafter: A drafter or a small language model, by its Hugging Face id or its folder. Or a
            built-in name: demo, demo-dflash, demo-dspark, ngram, mtp or none. Default: 'demo'.
        revision: The target's branch, tag or commit on Hugging Face.
        drafter_revision: The drafter's branch, tag or commit on Hugging Face.
        device: Where the models run: auto, cpu, cuda, cuda:N or mps. Default: 'auto'.
        dtype: The models' precision: float32, bfloat16, float16, or auto, which is bfloat16 on
            a GPU that has it, and otherwise float32. Default: 'auto'.
        quantize: Quantise the target as it loads, with bitsandbytes, so that it needs less
            memory. Default: 'none'.
        drafter_dtype: The drafter's precision, if it is to differ from the target's.
        trust_remote_code: Allow Python code that comes with the target to run. Default: False.
        allow_pickle: Allow a target whose weights are pickled, which can run code. Default:
            False.
        hub_kernels: Download and run Hugging Face's faster GPU kernels. Default: False.
        overrides: Change a setting of the drafter's config, as in target_layer_ids=1,14,23,28.
            Give one or more, as a dict.
        ablate: Switch off a part of the drafter, to see what it is worth: convolution, or
            layer:N for what it reads from the target's layer N.
        block_size: A step's drafts and the token before them: a DFlash2 block of 8 has 7
            drafts. By default, the drafter's own size.
        verify: Draft the whole block, but let the target check only this many drafts. By
            default, all.
        selector: DFlash2's selector chooses drafts that fit together. Without it, each slot's
            draft is chosen on its own. Default: True.
        draft_sampling: When the target samples, whether the drafter samples too (probabilistic)
            or takes its best token (greedy). Default: 'probabilistic'.
        temperature: How freely the target samples. At 0 it always takes its likeliest token.
            Default: 0.0.
        top_p: Sample only from the likeliest tokens that add up to this probability. 1 is off.
            Default: 1.0.
        top_k: Sample only from this many of the likeliest tokens. 0 is off. Default: 0.
        min_p: Leave out tokens with less than this share of the likeliest one's probability. 0
            is off. Default: 0.0.
        presence_penalty: Subtracted once from the logit of each token that is already in the
            answer. 0 is off. Default: 0.0.
        frequency_penalty: Subtracted from a token's logit for each time that it is in the
            answer. 0 is off. Default: 0.0.
        repetition_penalty: Scales down the logit of each token in the prompt or the answer. 1
            is off. Default: 1.0.
        stop: A text that ends the answer as soon as it is written. Type \n for a line break.
            Give one, or several.
        seed: The random seed for sampling. Default: 0.
        max_new_tokens: The most tokens that an answer may have. Default: 256.
        published_settings: Use the settings of DFlash2's authors: temperature 1, top-p 0.95,
            top-k 20, reasoning xhigh, and up to 4,096 tokens. Default: False.
        system: The system prompt, in place of any that the conversation has.
        reasoning: Whether the target thinks before it answers: on, off, or an effort such as
            low or xhigh.
        raw: Have the target continue the prompt as it is, with no chat template. Default:
            False.
        template_args: A variable for the chat template, as in enable_thinking=false. Give one
            or more, as a dict.
        engine: The library that runs the models. Default: 'transformers'.
        engine_args: An argument for vllm.LLM, or for Transformers' from_pretrained. Give one or
            more, as a dict.
        server: The URL of a running server to ask. Its API key is read from VLLM_API_KEY.
        timeout: Seconds to wait for a server that sends nothing. Default: 600.0.
    """

def record_many(
    prompts: str | Path | Iterable[Conversation],
    out: str | Path,
    *,
    progress: Progress = ...,
    skip_long: bool = False,
    target: str | Path | None = None,
    drafter: str | Path | Method | None = None,
    revision: str | None = None,
    drafter_revision: str | None = None,
    device: str | torch.device | None = None,
    dtype: str | torch.dtype | None = None,
    quantize: Literal["none", "4bit", "8bit"] | None = None,
    drafter_dtype: str | torch.dtype | None = None,
    trust_remote_code: bool | None = None,
    allow_pickle: bool | None = None,
    hub_kernels: bool | None = None,
    overrides: Mapping[str, Any] | None = None,
    ablate: str | None = None,
    block_size: int | None = None,
    verify: int | None = None,
    selector: bool | None = None,
    draft_sampling: Literal["probabilistic", "greedy"] | None = None,
    temperature: float | None = None,
    top_p: float | None = None,
    top_k: int | None = None,
    min_p: float | None = None,
    presence_penalty: float | None = None,
    frequency_penalty: float | None = None,
    repetition_penalty: float | None = None,
    stop: str | Iterable[str] | None = None,
    seed: int | None = None,
    max_new_tokens: int | None = None,
    published_settings: bool | None = None,
    system: str | None = None,
    reasoning: str | bool | None = None,
    raw: bool | None = None,
    template_args: Mapping[str, Any] | None = None,
    engine: Literal["transformers", "vllm"] | None = None,
    engine_args: Mapping[str, Any] | None = None,
    server: str | None = None,
    timeout: float | None = None,
) -> list[Path]:
    r"""Answer a file or a list of prompts into the folder `out`, and return the traces' paths.

    Prompt i has seed + i. Called again, it answers only the prompts that are still missing.
    Prompts that are too long are named first, and the rest run. That ends in a `UserError`, unless
    `skip_long` accepts it. Ctrl-C saves the answer so far, and raises `KeyboardInterrupt`.

    Keyword Args:
        target: The large model that answers: a Hugging Face id, or a folder. Default:
            'HuggingFaceTB/SmolLM2-135M-Instruct'.
        drafter: A drafter or a small language model, by its Hugging Face id or its folder. Or a
            built-in name: demo, demo-dflash, demo-dspark, ngram, mtp or none. Default: 'demo'.
        revision: The target's branch, tag or commit on Hugging Face.
        drafter_revision: The drafter's branch, tag or commit on Hugging Face.
        device: Where the models run: auto, cpu, cuda, cuda:N or mps. Default: 'auto'.
        dtype: The models' precision: float32, bfloat16, float16, or auto, which is bfloat16 on
            a GPU that has it, and otherwise float32. Default: 'auto'.
        quantize: Quantise the target as it loads, with bitsandbytes, so that it needs less
            memory. Default: 'none'.
        drafter_dtype: The drafter's precision, if it is to differ from the target's.
        trust_remote_code: Allow Python code that comes with the target to run. Default: False.
        allow_pickle: Allow a target whose weights are pickled, which can run code. Default:
            False.
        hub_kernels: Download and run Hugging Face's faster GPU kernels. Default: False.
        overrides: Change a setting of the drafter's config, as in target_layer_ids=1,14,23,28.
            Give one or more, as a dict.
        ablate: Switch off a part of the drafter, to see what it is worth: convolution, or
            layer:N for what it reads from the target's layer N.
        block_size: A step's drafts and the token before them: a DFlash2 block of 8 has 7
            drafts. By default, the drafter's own size.
        verify: Draft the whole block, but let the target check only this many drafts. By
            default, all.
        selector: DFlash2's selector chooses drafts that fit together. Without it, each slot's
            draft is chosen on its own. Default: True.
        draft_sampling: When the target samples, whether the drafter samples too (probabilistic)
            or takes its best token (greedy). Default: 'probabilistic'.
        temperature: How freely the target samples. At 0 it always takes its likeliest token.
            Default: 0.0.
        top_p: Sample only from the likeliest tokens that add up to this probability. 1 is off.
            Default: 1.0.
        top_k: Sample only from this many of the likeliest tokens. 0 is off. Default: 0.
        min_p: Leave out tokens with less than this share of the likeliest one's probability. 0
            is off. Default: 0.0.
        presence_penalty: Subtracted once from the logit of each token that is already in the
            answer. 0 is off. Default: 0.0.
        frequency_penalty: Subtracted from a token's logit for each time that it is in the
            answer. 0 is off. Default: 0.0.
        repetition_penalty: Scales down the logit of each token in the prompt or the answer. 1
            is off. Default: 1.0.
        stop: A text that ends the answer as soon as it is written. Type \n for a line break.
            Give one, or several.
        seed: The random seed for sampling. Default: 0.
        max_new_tokens: The most tokens that an answer may have. Default: 256.
        published_settings: Use the settings of DFlash2's authors: temperature 1, top-p 0.95,
            top-k 20, reasoning xhigh, and up to 4,096 tokens. Default: False.
        system: The system prompt, in place of any that the conversation has.
        reasoning: Whether the target thinks before it answers: on, off, or an effort such as
            low or xhigh.
        raw: Have the target continue the prompt as it is, with no chat template. Default:
            False.
        template_args: A variable for the chat template, as in enable_thinking=false. Give one
            or more, as a dict.
        engine: The library that runs the models. Default: 'transformers'.
        engine_args: An argument for vllm.LLM, or for Transformers' from_pretrained. Give one or
            more, as a dict.
        server: The URL of a running server to ask. Its API key is read from VLLM_API_KEY.
        timeout: Seconds to wait for a server that sends nothing. Default: 600.0.
    """

def replay(
    trace: Trace | str | Path | None = None,
    *,
    prompt: Conversation | None = None,
    completion: str | None = None,
    progress: Progress = ...,
    target: str | Path | None = None,
    drafter: str | Path | Method | None = None,
    revision: str | None = None,
    drafter_revision: str | None = None,
    device: str | torch.device | None = None,
    dtype: str | torch.dtype | None = None,
    quantize: Literal["none", "4bit", "8bit"] | None = None,
    drafter_dtype: str | torch.dtype | None = None,
    trust_remote_code: bool | None = None,
    allow_pickle: bool | None = None,
    hub_kernels: bool | None = None,
    overrides: Mapping[str, Any] | None = None,
    ablate: str | None = None,
    block_size: int | None = None,
    verify: int | None = None,
    selector: bool | None = None,
    temperature: float | None = None,
    top_p: float | None = None,
    top_k: int | None = None,
    min_p: float | None = None,
    presence_penalty: float | None = None,
    frequency_penalty: float | None = None,
    repetition_penalty: float | None = None,
    stop: str | Iterable[str] | None = None,
    seed: int | None = None,
    max_new_tokens: int | None = None,
    published_settings: bool | None = None,
    system: str | None = None,
    reasoning: str | bool | None = None,
    raw: bool | None = None,
    template_args: Mapping[str, Any] | None = None,
    engine_args: Mapping[str, Any] | None = None,
) -> Trace:
    r"""Draft along an answer that is already written, and return the new `Trace`.

    Give a `trace`, with the options of models or of drafting that are to change. The others stay
    the trace's own. Or give a `prompt` and its `completion`, with options as for `record`.

    Keyword Args:
        target: The large model that answers: a Hugging Face id, or a folder.
        drafter: A drafter or a small language model, by its Hugging Face id or its folder. Or a
            built-in name: demo, demo-dflash, demo-dspark, ngram, mtp or none.
        revision: The target's branch, tag or commit on Hugging Face.
        drafter_revision: The drafter's branch, tag or commit on Hugging Face.
        device: Where the models run: auto, cpu, cuda, cuda:N or mps.
        dtype: The models' precision: float32, bfloat16, float16, or auto, which is bfloat16 on
            a GPU that has it, and otherwise float32.
        quantize: Quantise the target as it loads, with bitsandbytes, so that it needs less
            memory.
        drafter_dtype: The drafter's precision, if it is to differ from the target's.
        trust_remote_code: Allow Python code that comes with the target to run.
        allow_pickle: Allow a target whose weights are pickled, which can run code.
        hub_kernels: Download and run Hugging Face's faster GPU kernels.
        overrides: Change a setting of the drafter's config, as in target_layer_ids=1,14,23,28.
            Give one or more, as a dict.
        ablate: Switch off a part of the drafter, to see what it is worth: convolution, or
            layer:N for what it reads from the target's layer N.
        block_size: A step's drafts and the token before them: a DFlash2 block of 8 has 7
            drafts. By default, the drafter's own size.
        verify: Draft the whole block, but let the target check only this many drafts. By
            default, all.
        selector: DFlash2's selector chooses drafts that fit together. Without it, each slot's
            draft is chosen on its own.
        temperature: How freely the target samples. At 0 it always takes its likeliest token.
        top_p: Sample only from the likeliest tokens that add up to this probability. 1 is off.
        top_k: Sample only from this many of the likeliest tokens. 0 is off.
        min_p: Leave out tokens with less than this share of the likeliest one's probability. 0
            is off.
        presence_penalty: Subtracted once from the logit of each token that is already in the
            answer. 0 is off.
        frequency_penalty: Subtracted from a token's logit for each time that it is in the
            answer. 0 is off.
        repetition_penalty: Scales down the logit of each token in the prompt or the answer. 1
            is off.
        stop: A text that ends the answer as soon as it is written. Type \n for a line break.
            Give one, or several.
        seed: The random seed for sampling.
        max_new_tokens: The most tokens that an answer may have.
        published_settings: Use the settings of DFlash2's authors: temperature 1, top-p 0.95,
            top-k 20, reasoning xhigh, and up to 4,096 tokens.
        system: The system prompt, in place of any that the conversation has.
        reasoning: Whether the target thinks before it answers: on, off, or an effort such as
            low or xhigh.
        raw: Have the target continue the prompt as it is, with no chat template.
        template_args: A variable for the chat template, as in enable_thinking=false. Give one
            or more, as a dict.
        engine_args: An argument for vllm.LLM, or for Transformers' from_pretrained. Give one or
            more, as a dict.
    """

def replay_many(
    log: str | Path,
    out: str | Path,
    *,
    progress: Progress = ...,
    skip_long: bool = False,
    target: str | Path | None = None,
    drafter: str | Path | Method | None = None,
    revision: str | None = None,
    drafter_revision: str | None = None,
    device: str | torch.device | None = None,
    dtype: str | torch.dtype | None = None,
    quantize: Literal["none", "4bit", "8bit"] | None = None,
    drafter_dtype: str | torch.dtype | None = None,
    trust_remote_code: bool | None = None,
    allow_pickle: bool | None = None,
    hub_kernels: bool | None = None,
    overrides: Mapping[str, Any] | None = None,
    ablate: str | None = None,
    block_size: int | None = None,
    verify: int | None = None,
    selector: bool | None = None,
    temperature: float | None = None,
    top_p: float | None = None,
    top_k: int | None = None,
    min_p: float | None = None,
    presence_penalty: float | None = None,
    frequency_penalty: float | None = None,
    repetition_penalty: float | None = None,
    stop: str | Iterable[str] | None = None,
    seed: int | None = None,
    max_new_tokens: int | None = None,
    published_settings: bool | None = None,
    system: str | None = None,
    reasoning: str | bool | None = None,
    raw: bool | None = None,
    template_args: Mapping[str, Any] | None = None,
    engine_args: Mapping[str, Any] | None = None,
) -> list[Path]:
    r"""Draft along every answer in a log or a file of chats, and return the traces' paths.

    They are saved in the folder `out`. It resumes, and treats long prompts, as `record_many` does.

    Keyword Args:
        target: The large model that answers: a Hugging Face id, or a folder. Default:
            'HuggingFaceTB/SmolLM2-135M-Instruct'.
        drafter: A drafter or a small language model, by its Hugging Face id or its folder. Or a
            built-in name: demo, demo-dflash, demo-dspark, ngram, mtp or none. Default: 'demo'.
        revision: The target's branch, tag or commit on Hugging Face.
        drafter_revision: The drafter's branch, tag or commit on Hugging Face.
        device: Where the models run: auto, cpu, cuda, cuda:N or mps. Default: 'auto'.
        dtype: The models' precision: float32, bfloat16, float16, or auto, which is bfloat16 on
            a GPU that has it, and otherwise float32. Default: 'auto'.
        quantize: Quantise the target as it loads, with bitsandbytes, so that it needs less
            memory. Default: 'none'.
        drafter_dtype: The drafter's precision, if it is to differ from the target's.
        trust_remote_code: Allow Python code that comes with the target to run. Default: False.
        allow_pickle: Allow a target whose weights are pickled, which can run code. Default:
            False.
        hub_kernels: Download and run Hugging Face's faster GPU kernels. Default: False.
        overrides: Change a setting of the drafter's config, as in target_layer_ids=1,14,23,28.
            Give one or more, as a dict.
        ablate: Switch off a part of the drafter, to see what it is worth: convolution, or
            layer:N for what it reads from the target's layer N.
        block_size: A step's drafts and the token before them: a DFlash2 block of 8 has 7
            drafts. By default, the drafter's own size.
        verify: Draft the whole block, but let the target check only this many drafts. By
            default, all.
        selector: DFlash2's selector chooses drafts that fit together. Without it, each slot's
            draft is chosen on its own. Default: True.
        temperature: How freely the target samples. At 0 it always takes its likeliest token.
            Default: 0.0.
        top_p: Sample only from the likeliest tokens that add up to this probability. 1 is off.
            Default: 1.0.
        top_k: Sample only from this many of the likeliest tokens. 0 is off. Default: 0.
        min_p: Leave out tokens with less than this share of the likeliest one's probability. 0
            is off. Default: 0.0.
        presence_penalty: Subtracted once from the logit of each token that is already in the
            answer. 0 is off. Default: 0.0.
        frequency_penalty: Subtracted from a token's logit for each time that it is in the
            answer. 0 is off. Default: 0.0.
        repetition_penalty: Scales down the logit of each token in the prompt or the answer. 1
            is off. Default: 1.0.
        stop: A text that ends the answer as soon as it is written. Type \n for a line break.
            Give one, or several.
        seed: The random seed for sampling. Default: 0.
        max_new_tokens: The most tokens that an answer may have. Default: 256.
        published_settings: Use the settings of DFlash2's authors: temperature 1, top-p 0.95,
            top-k 20, reasoning xhigh, and up to 4,096 tokens. Default: False.
        system: The system prompt, in place of any that the conversation has.
        reasoning: Whether the target thinks before it answers: on, off, or an effort such as
            low or xhigh.
        raw: Have the target continue the prompt as it is, with no chat template. Default:
            False.
        template_args: A variable for the chat template, as in enable_thinking=false. Give one
            or more, as a dict.
        engine_args: An argument for vllm.LLM, or for Transformers' from_pretrained. Give one or
            more, as a dict.
    """

def whatif(
    traces: Traces,
    *,
    exact: bool = False,
    policies: str | Sequence[str | OwnPolicy] = (),
    costs: str | None = None,
    progress: Progress = ...,
    target: str | Path | None = None,
    drafter: str | Path | Method | None = None,
    revision: str | None = None,
    drafter_revision: str | None = None,
    device: str | torch.device | None = None,
    dtype: str | torch.dtype | None = None,
    quantize: Literal["none", "4bit", "8bit"] | None = None,
    drafter_dtype: str | torch.dtype | None = None,
    trust_remote_code: bool | None = None,
    allow_pickle: bool | None = None,
    hub_kernels: bool | None = None,
    overrides: Mapping[str, Any] | None = None,
    ablate: str | None = None,
    block_size: int | None = None,
    verify: int | None = None,
    selector: bool | None = None,
    engine_args: Mapping[str, Any] | None = None,
) -> dict[str, pd.DataFrame]:
    r"""Return frames, by name, of the steps that other ways of drafting would take.

    By default they are quick estimates: for other paths (`variants`), for verifying fewer drafts
    (`blocks`), and by segment (`segments`).

    With `exact`, `policies` or `costs`, they are the true steps: `policies`, their `baselines` and
    `segments`, and a `recommendation` or, with no costs, the policy with the `fewest_steps`.
    `costs="measure"` times this machine. The options are only for these exact figures, and those
    that are not given stay the traces' own.

    Given an engine's counters, it estimates fewer drafts (`blocks`), and with `costs` their speed.

    Keyword Args:
        target: The large model that answers: a Hugging Face id, or a folder.
        drafter: A drafter or a small language model, by its Hugging Face id or its folder. Or a
            built-in name: demo, demo-dflash, demo-dspark, ngram, mtp or none.
        revision: The target's branch, tag or commit on Hugging Face.
        drafter_revision: The drafter's branch, tag or commit on Hugging Face.
        device: Where the models run: auto, cpu, cuda, cuda:N or mps.
        dtype: The models' precision: float32, bfloat16, float16, or auto, which is bfloat16 on
            a GPU that has it, and otherwise float32.
        quantize: Quantise the target as it loads, with bitsandbytes, so that it needs less
            memory.
        drafter_dtype: The drafter's precision, if it is to differ from the target's.
        trust_remote_code: Allow Python code that comes with the target to run.
        allow_pickle: Allow a target whose weights are pickled, which can run code.
        hub_kernels: Download and run Hugging Face's faster GPU kernels.
        overrides: Change a setting of the drafter's config, as in target_layer_ids=1,14,23,28.
            Give one or more, as a dict.
        ablate: Switch off a part of the drafter, to see what it is worth: convolution, or
            layer:N for what it reads from the target's layer N.
        block_size: A step's drafts and the token before them: a DFlash2 block of 8 has 7
            drafts. By default, the drafter's own size.
        verify: Draft the whole block, but let the target check only this many drafts. By
            default, all.
        selector: DFlash2's selector chooses drafts that fit together. Without it, each slot's
            draft is chosen on its own.
        engine_args: An argument for vllm.LLM, or for Transformers' from_pretrained. Give one or
            more, as a dict.
    """
