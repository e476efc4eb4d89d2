"""How one answer is decoded."""

from dataclasses import dataclass
from typing import Literal

from dflash2.errors import UserError

DraftSampling = Literal["probabilistic", "greedy"]
MAX_BLOCK_SIZE, MAX_NEW_TOKENS = 256, 1_000_000


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Sampling, length and drafting. `top_k` 0 is off; `block_size` None is the checkpoint's."""

    temperature: float = 0.0
    top_p: float = 1.0
    top_k: int = 0
    seed: int = 0
    max_new_tokens: int = 256
    block_size: int | None = None
    selector: bool = True
    draft_sampling: DraftSampling = "probabilistic"

    def __post_init__(self) -> None:
        size = self.block_size
        rules = {
            "temperature": (0 <= self.temperature <= 1000, "from 0 to 1,000"),
            "top_p": (0 < self.top_p <= 1, "above 0 and at most 1"),
            "top_k": (0 <= self.top_k <= 10**7, "from 0 (off) to 10,000,000"),
            "seed": (0 <= self.seed < 2**63, "from 0 to 2^63 - 1"),
            "max_new_tokens": (1 <= self.max_new_tokens <= MAX_NEW_TOKENS, "from 1 to 1,000,000"),
            "block_size": (size is None or 0 < size <= MAX_BLOCK_SIZE, f"1 to {MAX_BLOCK_SIZE}"),
            "draft_sampling": (
                self.draft_sampling in ("probabilistic", "greedy"),
                "probabilistic or greedy",
            ),
        }
        for name, (holds, rule) in rules.items():
            if not holds:
                label = name.replace("_", "-")
                raise UserError(f"{label} must be {rule}, not {getattr(self, name)}.")

    @property
    def samples_drafts(self) -> bool:
        return self.temperature > 0 and self.draft_sampling == "probabilistic"
