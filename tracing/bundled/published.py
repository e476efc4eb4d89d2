"""Published pairs and figures. None of these figures was measured with this program."""

from dataclasses import dataclass
from typing import Any

DEMO_TARGET = "HuggingFaceTB/SmolLM2-135M-Instruct"
QWEN = "Qwen/Qwen3.8-27B"
BUNDLED_DRAFTERS = {"demo": "dflash2", "demo-dflash": "dflash", "demo-dspark": "dspark"}


@dataclass(frozen=True)
class Pair:
    """A target and a drafter that go together."""

    label: str
    target: str
    drafter: str
    drafter_revision: str | None = None


PAIRS = (
    Pair("Demo: DFlash2", DEMO_TARGET, "demo"),
    Pair("Demo: DFlash", DEMO_TARGET, "demo-dflash"),
    Pair("Demo: DSpark", DEMO_TARGET, "demo-dspark"),
    Pair("Demo: n-gram lookup", DEMO_TARGET, "ngram"),
    Pair("Demo: plain decoding", DEMO_TARGET, "none"),
    Pair("Qwen3.8-27B: DFlash2", QWEN, "z-lab/Qwen3.8-27B-DFlash2"),
    Pair(
        "Qwen3.8-27B: DSpark",
        QWEN,
        "RadixArk/Qwen3.8-27B-DSpark",
        "b9a5dbdf03bc999c6c73c426b19c2d9041cea393",  # earlier revisions seem to have other shapes
    ),
    Pair(
        "Muse-Glimmer-30B: DFlash2",
        "meta-models/Muse-Glimmer-30B",
        "z-lab/Muse-Glimmer-30B-DFlash2",
    ),
    Pair("Qwen3.5-4B: DFlash", "Qwen/Qwen3.5-4B", "z-lab/Qwen3.5-4B-DFlash"),
    Pair("Qwen3-4B: DFlash2", "Qwen/Qwen3-4B", "mgoin/Qwen3-4B-speculator.dflash2"),
)

SETTINGS: dict[str, Any] = {
    "temperature": 1.0,
    "top_p": 0.95,
    "top_k": 20,
    "reasoning": "xhigh",
    "max_new_tokens": 4096,
    "draft_sampling": "probabilistic",
}
CONDITIONS = (
    "Published, not measured here: Qwen3.8-27B on one H200, 7 drafts a step, temperature 1.0, "
    "top-p 0.95, top-k 20, reasoning effort xhigh (vLLM PR 52816 and the authors' blog, as "
    "reported second-hand)."
)
POOLED_LENGTH = {1: 4.65, 8: 4.82, 32: 4.74}  # by concurrency
ACCEPTANCE = (
    ("DFlash2 on GSM8K, mean per request", 5.34),
    ("DSpark on GSM8K, mean per request", 4.27),
    *(
        (f"DFlash2 on GSM8K, pooled, concurrency {concurrency}", length)
        for concurrency, length in POOLED_LENGTH.items()
    ),
    ("DFlash2 on GSM8K, mean per request (blog)", 5.46),
    ("DFlash2 on MATH-500, mean per request (blog)", 5.28),
    ("DFlash2 on MBPP, mean per request (blog)", 4.79),
    ("DFlash2 on HumanEval, mean per request (blog)", 4.39),
    ("DFlash2 on MT-Bench, mean per request (blog)", 4.10),
)
SPEED_UP = {1: 3.51, 32: 2.20}  # DFlash2 over plain decoding, by concurrency
STEP_MS = {1: 20.70, 32: 54.93}
COSTS = (
    ("Convolution + selector, share of a step, batch 1", "0.84% of 20.70 ms"),
    ("Convolution + selector, share of a step, batch 32", "0.67% of 54.93 ms"),
    ("20 convolution calls, batch 1, eager", "0.477 ms"),
    ("20 convolution calls, batch 1, compiled", "0.0096 ms"),
    ("FlashInfer's top-k over torch.topk, batch 1", "1.9×"),
    ("FlashInfer's top-k over torch.topk, batch 32", "4.5×"),
)
