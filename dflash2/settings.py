"""How one answer is decoded."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from dflash2.errors import BadOption
from dflash2.options import declared, documented, option

DraftSampling = Literal["probabilistic", "greedy"]
MAX_BLOCK_SIZE = 256
MAX_NEW_TOKENS = 1_000_000


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How `generate` samples and drafts, and when it stops."""

    temperature: float = option(
        0.0,
        "Sampling",
        "How freely the target samples. At 0 it always takes its likeliest token.",
        label="Temperature",
        least=0,
        most=1000,
        step=0.1,
        vllm="temperature",
    )
    top_p: float = option(
        1.0,
        "Sampling",
        "Sample only from the likeliest tokens that add up to this probability. 1 is off.",
        label="Top-p",
        above=0,
        most=1,
        step=0.05,
        vllm="top_p",
    )
    top_k: int = option(
        0,
        "Sampling",
        "Sample only from this many of the likeliest tokens. 0 is off.",
        label="Top-k",
        least=0,
        most=10**7,
        vllm="top_k",
    )
    min_p: float = option(
        0.0,
        "Sampling",
        "Leave out tokens with less than this share of the likeliest one's probability. 0 is off.",
        label="Min-p",
        least=0,
        most=1,
        step=0.05,
        vllm="min_p",
    )
    presence_penalty: float = option(
        0.0,
        "Sampling",
        "Subtracted once from the logit of each token that is already in the answer. 0 is off.",
        label="Presence penalty",
        least=-2,
        most=2,
        step=0.1,
        vllm="presence_penalty",
    )
    frequency_penalty: float = option(
        0.0,
        "Sampling",
        "Subtracted from a token's logit for each time that it is in the answer. 0 is off.",
        label="Frequency penalty",
        least=-2,
        most=2,
        step=0.1,
        vllm="frequency_penalty",
    )
    repetition_penalty: float = option(
        1.0,
        "Sampling",
        "Scales down the logit of each token in the prompt or the answer. 1 is off.",
        label="Repetition penalty",
        above=0,
        most=100,
        step=0.05,
        vllm="repetition_penalty",
    )
    stop: Sequence[str] = option(
        (),
        "Sampling",
        r"A text that ends the answer as soon as it is written. Type \n for a line break.",
        label="Stop strings",
        unset="one on each line",
        vllm="stop",
    )
    seed: int = option(
        0,
        "Sampling",
        "The random seed for sampling.",
        label="Seed",
        least=0,
        most=2**63 - 1,
        vllm="seed",
    )
    max_new_tokens: int = option(
        256,
        "Sampling",
        "The most tokens that an answer may have.",
        label="New tokens",
        least=1,
        most=MAX_NEW_TOKENS,
        vllm="max_tokens",
    )
    block_size: int | None = option(
        None,
        "Drafting",
        "A step's drafts and the token before them: a DFlash2 block of 8 has 7 drafts. "
        "By default, the drafter's own size.",
        label="Block size",
        least=1,
        most=MAX_BLOCK_SIZE,
        unset="the drafter's",
    )
    verify: int | None = option(
        None,
        "Drafting",
        "Draft the whole block, but let the target check only this many drafts. By default, all.",
        label="Drafts to verify",
        least=1,
        most=MAX_BLOCK_SIZE,
        unset="all",
    )
    selector: bool = option(
        True,
        "Drafting",
        "DFlash2's selector chooses drafts that fit together. Without it, each slot's draft is "
        "chosen on its own.",
        label="Selector",
        flag="no-selector",
    )
    draft_sampling: DraftSampling = option(
        "probabilistic",
        "Drafting",
        "When the target samples, whether the drafter samples too (probabilistic) or takes its "
        "best token (greedy).",
        label="Draft sampling",
    )

    def __post_init__(self) -> None:
        stop = (self.stop,) if isinstance(self.stop, str) else tuple(self.stop)
        if not all(isinstance(text, str) and text for text in stop):
            raise BadOption("stop", "Each stop string must be a text of at least one character.")
        object.__setattr__(self, "stop", stop)
        for name, setting in SETTINGS.items():
            setting.check(getattr(self, name))

    @property
    def penalizes(self) -> bool:
        """Whether any of the three penalties is on."""
        return bool(self.presence_penalty or self.frequency_penalty or self.repetition_penalty != 1)

    @property
    def samples_drafts(self) -> bool:
        """Whether drafts are drawn from the drafter's distribution, not picked greedily."""
        return self.temperature > 0 and self.draft_sampling == "probabilistic"


SETTINGS = declared(Settings)
Settings.__doc__ = documented(Settings, SETTINGS.values())
SAMPLING = {name: setting for name, setting in SETTINGS.items() if setting.group == "Sampling"}
