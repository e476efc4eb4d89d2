"""The options that say which models to run, and on what."""

import difflib
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from dflash2.advice import Advice, Drop, Use
from dflash2.english import in_a_sentence, quoted
from dflash2.errors import BadOption, UserError
from dflash2.options import declared, must_be, option
from dflash2.proposers import WEIGHTLESS
from tracing.bundled.assets import asset
from tracing.bundled.published import BUNDLED_DRAFTERS, DEMO_TARGET
from tracing.request.own_method import OwnMethod, names_a_method

_DTYPES = ("float32", "bfloat16", "float16")
_ABLATION = re.compile(r"convolution|layer:-?\d{1,4}")
MTP = "mtp"  # the target's own head for several tokens, which only vLLM runs
# These say where and how models load, and not which. A trace sets none but its quantisation.
LOADING = ("device", "trust_remote_code", "allow_pickle", "hub_kernels", "engine_args")
DRAFTER_OPTIONS = ("drafter", "drafter_revision", "drafter_dtype", "overrides", "ablate")
NAMED_DRAFTERS = (*BUNDLED_DRAFTERS, *WEIGHTLESS, MTP)


@dataclass(frozen=True, kw_only=True)
class Models:
    """Which models to run, and on what."""

    target: str = option(
        DEMO_TARGET,
        "Models",
        "The large model that answers: a Hugging Face id, or a folder.",
        label="Target",
    )
    drafter: str = option(
        "demo",
        "Models",
        "A drafter or a small language model, by its Hugging Face id or its folder. Or a built-in "
        f"name: {in_a_sentence([*NAMED_DRAFTERS, 'none'], 'or')}.",
        label="Drafter",
    )
    revision: str | None = option(
        None,
        "Models",
        "The target's branch, tag or commit on Hugging Face.",
        label="Target revision",
    )
    drafter_revision: str | None = option(
        None,
        "Models",
        "The drafter's branch, tag or commit on Hugging Face.",
        label="Drafter revision",
    )
    device: str = option(
        "auto", "Models", "Where the models run: auto, cpu, cuda, cuda:N or mps.", label="Device"
    )
    dtype: str = option(
        "auto",
        "Models",
        "The models' precision: float32, bfloat16, float16, or auto, which is bfloat16 on a GPU "
        "that has it, and otherwise float32.",
        label="Precision",
        suggestions=("auto", *_DTYPES),
    )
    quantize: Literal["none", "4bit", "8bit"] = option(
        "none",
        "Models",
        "Quantise the target as it loads, with bitsandbytes, so that it needs less memory.",
        label="Quantisation",
    )
    drafter_dtype: str | None = option(
        None,
        "Models",
        "The drafter's precision, if it is to differ from the target's.",
        label="Drafter precision",
        suggestions=_DTYPES,
        unset="the target's",
    )
    trust_remote_code: bool = option(
        False, "Models", "Allow Python code that comes with the target to run."
    )
    allow_pickle: bool = option(
        False, "Models", "Allow a target whose weights are pickled, which can run code."
    )
    hub_kernels: bool = option(
        False, "Models", "Download and run Hugging Face's faster GPU kernels."
    )
    overrides: dict[str, Any] = option(
        {},
        "Drafting",
        "Change a setting of the drafter's config, as in target_layer_ids=1,14,23,28.",
        label="Drafter overrides",
        flag="set",
        unset="KEY=VALUE, one on each line",
    )
    ablate: str | None = option(
        None,
        "Drafting",
        "Switch off a part of the drafter, to see what it is worth: convolution, or layer:N for "
        "what it reads from the target's layer N.",
        label="Ablation",
        unset="convolution, or layer:N",
    )
    engine: Literal["transformers", "vllm"] = option(
        "transformers", "Engine", "The library that runs the models.", label="Engine"
    )
    engine_args: dict[str, Any] = option(
        {},
        "Engine",
        "An argument for vllm.LLM, or for Transformers' from_pretrained.",
        flag="engine-arg",
    )
    server: str | None = option(
        None,
        "Engine",
        "The URL of a running server to ask. Its API key is read from VLLM_API_KEY.",
        label="vLLM server",
        unset="such as http://127.0.0.1:8000",
    )
    timeout: float = option(
        600.0,
        "Engine",
        "Seconds to wait for a server that sends nothing.",
        label="Server time-out, seconds",
        above=0,
        most=10**6,
    )

    def __post_init__(self) -> None:
        declared(Models)["timeout"].check(self.timeout)
        declared(Models)["quantize"].check(self.quantize)
        if self.quantize != "none" and self.engine != "transformers":
            raise UserError(
                Advice(
                    "Only the transformers engine quantises a target. For vLLM, name a quantised "
                    "checkpoint, and use ",
                    Use("quantize", "none"),
                    ".",
                )
            )
        if self.ablate is not None and not _ABLATION.fullmatch(self.ablate):
            raise must_be("ablate", "convolution or layer:N", self.ablate)
        if self.own_method and self.engine != "transformers":
            raise UserError(
                Advice(
                    f"The method {self.drafter} is your own code, which vLLM and servers cannot "
                    "run. ",
                    Drop("engine", "server"),
                    ".",
                )
            )
        if self.ablate and self.engine != "transformers":
            raise UserError(
                Advice(
                    Use("ablate"), " needs the transformers engine. ", Drop("engine", "server"), "."
                )
            )

    def check_spelling(self) -> None:
        """Refuse a drafter's name that would otherwise be sought on the hub, in vain.

        That is a near miss of a named drafter, or the mere name of an own method.
        """
        if self.own_method:
            return
        if self._names_a_method:
            raise BadOption(
                "drafter",
                f"{quoted(self.drafter)} is someone's own code, and a trace or the page never "
                "runs code. To run it, give it as the drafter yourself: in a command, in Python, "
                "or when you start the app.",
            )
        names = (*NAMED_DRAFTERS, "none")
        if self.drafter.lower() == "none" or self.drafter in names or "/" in self.drafter:
            return
        near = difflib.get_close_matches(self.drafter.lower(), names, n=1, cutoff=0.7)
        if near and not Path(self.drafter).exists():
            raise BadOption(
                "drafter", f"There is no drafter {quoted(self.drafter)}. Did you mean {near[0]}?"
            )

    def without_drafter(self) -> "Models":
        """The same target, for plain decoding."""
        return replace(self, drafter="none", drafter_revision=None, overrides={}, ablate=None)

    @property
    def own_method(self) -> OwnMethod | None:
        """The user's own method, if that is the drafter and they have asked to run it."""
        return self.drafter if isinstance(self.drafter, OwnMethod) else None

    @property
    def _names_a_method(self) -> bool:
        return names_a_method(self.drafter) and not Path(self.drafter).expanduser().is_dir()

    @property
    def weightless(self) -> bool:
        """Whether the drafter is a method that needs no checkpoint."""
        return self.drafter in WEIGHTLESS

    @property
    def drafter_source(self) -> str | None:
        """The drafter as a folder or hub id; None if there are no weights to load."""
        if self.own_method or self._names_a_method:
            return None
        if self.drafter in BUNDLED_DRAFTERS:
            return str(asset("drafters", BUNDLED_DRAFTERS[self.drafter]))
        if self.weightless or self.drafter.lower() in ("none", MTP):
            return None
        return self.drafter
