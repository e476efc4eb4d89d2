"""Write the prompt files that the demo drafters are trained and measured on.

    python benchmarks/split_prompts.py SOURCE OUT

SOURCE holds the four public sets named in the drafters' card. No prompt is in both a `train-` and a
`test-` file.
"""

import json
import sys
from pathlib import Path

STEP_BY_STEP = "\nPlease reason step by step, and put your final answer within \\boxed{}."
# How many prompts of each set, from its start, are trained on.
GSM8K_TRAINED = 5120
CODE_TRAINED = 130
GENERAL_TRAINED = 340


def _read(path: Path) -> list[str]:
    rows = [json.loads(line) for line in path.read_bytes().splitlines()]
    return [row.get("question") or row["prompt"] for row in rows]


def _every_sixth_step_by_step(questions: list[str]) -> list[str]:
    return [text + STEP_BY_STEP if i % 6 == 5 else text for i, text in enumerate(questions)]


def split(source: Path) -> dict[str, list[str]]:
    """Return the prompts of each file to write, by its name."""
    gsm8k_train = _read(source / "gsm8k-train.jsonl")
    gsm8k_test = _read(source / "gsm8k-test-200.jsonl")
    code = _read(source / "humaneval.jsonl")
    general = _read(source / "self-instruct.jsonl")
    return {
        "train-gsm8k": _every_sixth_step_by_step(gsm8k_train[:GSM8K_TRAINED]),
        "train-code": code[:CODE_TRAINED],
        "train-general": general[:GENERAL_TRAINED],
        "test-gsm8k": gsm8k_test,
        "test-gsm8k-steps": [text + STEP_BY_STEP for text in gsm8k_test],
        "test-code": code[CODE_TRAINED:],
        "test-general": general[GENERAL_TRAINED:],
    }


def main(source: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    for name, prompts in split(source).items():
        lines = "".join(json.dumps({"prompt": prompt}) + "\n" for prompt in prompts)
        (out / f"{name}.jsonl").write_text(lines, encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
