"""Write the prompt files that the demo drafters are trained and measured on.

    python benchmarks/split_prompts.py SOURCE OUT

SOURCE holds the four public sets named in the drafters' card. No prompt is in both a `train-` and a
`test-` file.
"""

import json
import sys
from pathlib import Path

STEP_BY_STEP = "\nPlease reason step by step, and put your final answer within \\boxed{}."


def _read(path: Path) -> list[str]:
    rows = [json.loads(line) for line in path.read_bytes().splitlines()]
    return [row.get("question") or row["prompt"] for row in rows]


def split(source: Path) -> dict[str, list[str]]:
    train, test = _read(source / "gsm8k-train.jsonl"), _read(source / "gsm8k-test-200.jsonl")
    code, general = _read(source / "humaneval.jsonl"), _read(source / "self-instruct.jsonl")
    return {
        "train-gsm8k": [text + STEP_BY_STEP * (i % 6 == 5) for i, text in enumerate(train[:5120])],
        "train-code": code[:130],
        "train-general": general[:340],
        "test-gsm8k": test,
        "test-gsm8k-steps": [text + STEP_BY_STEP for text in test],
        "test-code": code[130:],
        "test-general": general[340:],
    }


def main(source: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    for name, prompts in split(source).items():
        lines = "".join(json.dumps({"prompt": prompt}) + "\n" for prompt in prompts)
        (out / f"{name}.jsonl").write_text(lines, encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
