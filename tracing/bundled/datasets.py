"""The benchmark's data sets, and how the DFlash authors word them."""

from dataclasses import dataclass

_STEPS = "\nPlease reason step by step, and put your final answer within \\boxed{}."
_SOLVE = (
    "Write a solution to the following problem and make sure that it passes the tests:\n```python\n"
)


@dataclass(frozen=True)
class Dataset:
    """Where a data set's questions are on the hub, and the words that go around each."""

    repository: str
    files: str
    column: str
    before: str = ""
    after: str = ""


DATASETS = {
    "gsm8k": Dataset("openai/gsm8k", "main/test-*.parquet", "question", after=_STEPS),
    "math500": Dataset("HuggingFaceH4/MATH-500", "test.jsonl", "problem", after=_STEPS),
    "humaneval": Dataset(
        "openai/openai_humaneval", "openai_humaneval/test-*.parquet", "prompt", _SOLVE, "\n```"
    ),
    "mbpp": Dataset("google-research-datasets/mbpp", "sanitized/test-*.parquet", "prompt"),
    "mt-bench": Dataset("HuggingFaceH4/mt_bench_prompts", "data/train-*.parquet", "prompt"),
}
