"""The bundled example traces, and how each is recorded."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from tracing.bundled.assets import asset
from tracing.format.files import load
from tracing.format.trace import Trace

_PENCILS = (
    "A class has 4 boxes of pencils with 12 pencils in each box. The teacher hands out 15 pencils. "
    "How many pencils are left?"
)


@dataclass(frozen=True)
class Example:
    """A bundled trace: what to notice in it, and the prompt and options that record it."""

    name: str
    title: str
    notice: str
    prompt: str
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def path(self) -> Path:
        return asset("examples", f"{self.name}.json.gz")


EXAMPLES = (
    Example(
        "arithmetic",
        "Arithmetic",
        "Phrases copied from the question arrive several tokens at a time.",
        _PENCILS,
    ),
    Example(
        "dflash",
        "Arithmetic, DFlash",
        "Each slot picks alone, so the lattice has no edges and neighbours can clash.",
        _PENCILS,
        {"drafter": "demo-dflash"},
    ),
    Example(
        "dspark",
        "Arithmetic, DSpark",
        "A Markov term links the slots, and each slot says how confident it is.",
        _PENCILS,
        {"drafter": "demo-dspark"},
    ),
    Example(
        "ablated",
        "Arithmetic, ablated",
        "The same drafter with its convolution's neighbour taps set to zero.",
        _PENCILS,
        {"ablate": "convolution"},
    ),
    Example(
        "plain",
        "Arithmetic, no drafter",
        "The very same text, at one token for each pass of the target.",
        _PENCILS,
        {"drafter": "none"},
    ),
    Example(
        "rescue",
        "A selector rescue",
        "A diamond marks a pick that was not the slot's first choice, and was right.",
        "Maya reads 18 pages of her book every evening. "
        "How many pages does she read in 4 evenings?",
    ),
    Example(
        "code",
        "Code",
        "Names and indentation repeat, and the drafter is right most often where they do.",
        "Write a Python function that counts the vowels in a string.",
    ),
    Example(
        "prose",
        "Prose",
        "Many next words are possible, so steps are short and often end outside the candidates.",
        "Describe a harbour town on a winter morning.",
    ),
    Example(
        "japanese",
        "Japanese",
        "One character takes several tokens, shown as hex; this drafter never trained on them.",
        "日本の四季について短く説明してください。",
        {"max_new_tokens": 80},
    ),
    Example(
        "sampling",
        "Sampling",
        "A draft that the target might have written can still lose the draw.",
        "Suggest three things to do on a rainy afternoon.",
        {"temperature": 0.8, "top_p": 0.95, "top_k": 20},
    ),
    Example(
        "fault",
        "A planted fault",
        "The drafter is fed the wrong layers. The text is unchanged, only slower; ask the Doctor.",
        _PENCILS,
        {"overrides": {"target_layer_ids": [28, 23, 14, 1]}},
    ),
)

# The examples that ship with the drafter's lattice at every position of their text.
WITH_LATTICES = ("arithmetic", "dspark", "code", "prose", "sampling")
# The examples that ship with the drafter's inner workings.
WITH_INSIDES = ("arithmetic",)


@cache
def example(name: str) -> Trace:
    """The bundled trace of this name. All callers get the same object."""
    return load(next(bundled.path for bundled in EXAMPLES if bundled.name == name))
