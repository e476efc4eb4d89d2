"""The options that say which models to run, and on what."""

import difflib
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from dflash2.advice import Advice, Drop, Use
from dflash2.errors import UserError
from dflash2.options import declared, option
from dflash2.proposers import WEIGHTLESS
from tracing.bundled.assets import asset
from tracing.bundled.published import BUNDLED_DRAFTERS, DEMO_TARGET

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

    target: str = option(DEMO_TARGET, "Models", "Hub id or folder.", label="Target")
    drafter: str = option(
        "demo",
        "Models",
        f"A drafter's or a small model's hub id or folder, {', '.join(NAMED_DRAFTERS)} or none.",
        label="Drafter",
    )
    revision: str | None = option(
        None, "Models", "The target's hub revision.", label="Target revision"
    )
    drafter_revision: str | None = option(
        None, "Models", "The drafter's hub revision.", label="Drafter revision"
    )
    device: str = option("auto", "Models", "auto, cpu, cuda, cuda:N or mps.", label="Device")
    dtype: str = option(
        "auto",
        "Models",
        "auto (bfloat16 on a GPU, else float32), float32, bfloat16 or float16.",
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
        "The drafter's own precision. Default: --dtype.",
        label="Drafter precision",
        suggestions=_DTYPES,
        unset="the same",
    )
    trust_remote_code: bool = option(False, "Models", "Run Python code that ships with the target.")
    allow_pickle: bool = option(False, "Models", "Load a target whose weights are pickled.")
    hub_kernels: bool = option(
        False, "Models", "Download and run Hugging Face's faster GPU kernels."
    )
    overrides: dict[str, Any] = option(
        {},
        "Drafting",
        "KEY=VALUE: override a drafter setting, such as target_layer_ids.",
        label="Drafter overrides",
        flag="set",
        unset="target_layer_ids=1,14,23,28",
    )
    ablate: str | None = option(
        None,
        "Drafting",
        "Switch off a part of the drafter: convolution, or layer:N for a target layer's features.",
        label="Ablation",
        unset="convolution, or layer:N",
    )
    engine: Literal["transformers", "vllm"] = option(
        "transformers", "Engine", "What runs the models.", label="Engine"
    )
    engine_args: dict[str, Any] = option(
        {}, "Engine", "KEY=VALUE, passed to vllm.LLM or from_pretrained.", flag="engine-arg"
    )
    server: str | None = option(
        None,
        "Engine",
        "A server's URL; its key comes from VLLM_API_KEY.",
        label="vLLM server",
        unset="http://127.0.0.1:8000",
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
            raise UserError(
                Advice(Use("ablate"), f" takes convolution or layer:N, not {self.ablate!r}.")
            )
        if self.ablate and self.engine != "transformers":
            raise UserError(
                Advice("Only the transformers engine can ablate. ", Drop("engine", "server"), ".")
            )

    def check_spelling(self) -> None:
        """Refuse a near miss of a named drafter, which would otherwise be sought on the hub."""
        names = (*NAMED_DRAFTERS, "none")
        if self.drafter.lower() == "none" or self.drafter in names or "/" in self.drafter:
            return
        near = difflib.get_close_matches(self.drafter.lower(), names, n=1, cutoff=0.7)
        if near and not Path(self.drafter).exists():
            raise UserError(f"There is no drafter {self.drafter!r}. Did you mean {near[0]}?")

    def without_drafter(self) -> "Models":
        """The same target, for plain decoding."""
        return replace(self, drafter="none", drafter_revision=None, overrides={}, ablate=None)

    @property
    def weightless(self) -> bool:
        """Whether the drafter is a method that needs no checkpoint."""
        return self.drafter in WEIGHTLESS

    @property
    def drafter_source(self) -> str | None:
        """The drafter as a folder or hub id; None if there are no weights to load."""
        if self.drafter in BUNDLED_DRAFTERS:
            return str(asset("drafters", BUNDLED_DRAFTERS[self.drafter]))
        if self.weightless or self.drafter.lower() in ("none", MTP):
            return None
        return self.drafter
