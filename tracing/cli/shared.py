"""The options that choose and run models, declared once for all the commands that take them."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from dflash2.errors import UserError
from tracing.format.trace import Message
from tracing.request.options import assignments
from tracing.request.prompt_files import read_prompts
from tracing.request.request import Request

Given = dict[str, Any]  # only the options that the user gave
Traces = Annotated[
    list[Path], typer.Argument(metavar="TRACE...", help="Trace files, or folders of them.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
PromptText = Annotated[str | None, typer.Option("--prompt", metavar="TEXT", help="One prompt.")]
MessagesFile = Annotated[
    Path | None,
    typer.Option("--messages", metavar="FILE", help="A conversation, as JSON messages."),
]

_GROUPS: dict[str, dict[str, tuple[Any, str]]] = {
    "Models": {
        "target": (str, "Hub id or folder. Default: the demo's SmolLM2-135M-Instruct."),
        "drafter": (str, "Hub id, folder, demo, demo-dflash, demo-dspark or none."),
        "revision": (str, "The target's hub revision."),
        "drafter_revision": (str, "The drafter's hub revision."),
        "device": (str, "auto (default), cpu, cuda, cuda:N or mps."),
        "dtype": (str, "auto (bfloat16 on a GPU, else float32), float32, bfloat16 or float16."),
        "drafter_dtype": (str, "The drafter's own precision. Default: --dtype."),
        "trust_remote_code": (bool, "Run Python code that ships with the target."),
        "allow_pickle": (bool, "Load a target whose weights are pickled."),
        "hub_kernels": (bool, "Download and run Hugging Face's faster GPU kernels."),
    },
    "Drafting": {
        "block_size": (int, "Default: the checkpoint's."),
        "no_selector": (bool, "Draft slot by slot, with no transition scores."),
        "draft_sampling": (str, "probabilistic (default) or greedy."),
        "set": (list[str], "KEY=VALUE: override a drafter setting, such as target_layer_ids."),
    },
    "Sampling": {
        "temperature": (float, "Default: 0, greedy."),
        "top_p": (float, "Default: 1."),
        "top_k": (int, "Default: 0, off."),
        "seed": (int, "Default: 0."),
        "max_new_tokens": (int, "Default: 256."),
        "published_settings": (bool, "Temperature 1, top-p 0.95, top-k 20, xhigh, 4,096 tokens."),
    },
    "Prompt": {
        "system": (str, "A system prompt."),
        "reasoning": (str, "on, off, or an effort such as low or xhigh."),
        "raw": (bool, "No chat template."),
    },
    "Engine": {
        "engine": (str, "transformers (default) or vllm."),
        "engine_arg": (list[str], "KEY=VALUE, passed to vllm.LLM or from_pretrained."),
        "server": (str, "The URL of a vLLM server; its key comes from VLLM_API_KEY."),
    },
}


def with_options(*groups: str, without: tuple[str, ...] = ()) -> Callable[..., Any]:
    """Replace a command's `given` parameter by the options of these groups (default: all)."""
    added = {
        name: inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=False if kind is bool else None,
            annotation=Annotated[
                kind if kind is bool else kind | None,
                typer.Option(f"--{name.replace('_', '-')}", help=text, rich_help_panel=group),
            ],
        )
        for group in groups or _GROUPS
        for name, (kind, text) in _GROUPS[group].items()
        if name not in without
    }

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def wrapper(**values: Any) -> None:
            command(given=_translated({name: values.pop(name) for name in added}), **values)

        own = [p for p in inspect.signature(command).parameters.values() if p.name != "given"]
        parameters = [*own, *added.values()]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
        return wrapper

    return decorate


def _translated(values: Given) -> Given:
    given = {
        key: value for key, value in values.items() if value is not None and value is not False
    }
    if given.pop("no_selector", False):
        given["selector"] = False
    if "set" in given:
        given["overrides"] = assignments(given.pop("set"), "--set")
    if "engine_arg" in given:
        given["engine_args"] = assignments(given.pop("engine_arg"), "--engine-arg")
    return given


def conversation(prompt: str | None, messages: Path | None) -> list[Message]:
    """With both, the prompt is the next user turn."""
    turns: list[Message] = []
    if messages is not None:
        first, *others = read_prompts(messages)
        if others or first.follow_ups:
            raise UserError(
                f"{messages} holds several prompts, not one conversation. Use --prompts."
            )
        turns += first.messages
    if prompt is not None:
        if not prompt.strip():
            raise UserError("The prompt is empty. Give the model some text to answer.")
        turns += Request.of(prompt).messages
    return turns
