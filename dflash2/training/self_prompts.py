"""Prompts that the target writes itself, for when the user's files are too few or too alike."""

import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from dflash2 import atomic
from dflash2.model.target import Target
from dflash2.training.answer_store import build_missing, digest
from dflash2.training.answers import generate_answers

# A chat model given the start of a user's turn finishes it. The openers spread the kinds.
_OPENERS = [
    "Write a",
    "Write a short",
    "Write an email",
    "Write a story",
    "Write a poem",
    "Compose a",
    "Draft a",
    "Create a",
    "Describe",
    "Explain",
    "Explain why",
    "Explain the difference",
    "Imagine you",
    "Pretend you are",
    "Act as a",
    "You are a",
    "Suppose",
    "If",
    "What",
    "What are",
    "What is",
    "Why",
    "How",
    "How do",
    "How can I",
    "Which",
    "Who",
    "Can you",
    "Please",
    "I need",
    "I am",
    "My",
    "Give me",
    "List",
    "Suggest",
    "Compare",
    "Discuss",
    "Tell me",
    "Help me",
    "Provide",
    "Write a Python function",
    "Implement",
    "Summarize",
    "Rewrite",
    "There are",
    "A",
]
PROMPTS_PER_FILE = 128
_MAX_TOKENS = 36  # after the opener


def prompt_files(target_name: str, count: int, folder: Path) -> list[Path]:
    """The files that hold `count` prompts of a target, once it has written them."""
    starts = range(0, count, PROMPTS_PER_FILE)
    return [folder / f"prompts-{digest(target_name, _OPENERS, start)}.json" for start in starts]


def longest_prompt(tokenizer: Any) -> int:
    """The tokens that the longest such prompt will have, in the chat template."""
    turn = [{"role": "user", "content": max(_OPENERS, key=len)}]
    text = tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True)
    return len(tokenizer.encode(text, add_special_tokens=False)) + _MAX_TOKENS


def write_self_prompts(
    target: Target,
    tokenizer: Any,
    paths: Sequence[Path],
    batch_size: int,
    progress: Callable[[int], None],
) -> None:
    """Sample the prompts of those `prompt_files` that are missing."""
    # What the chat template puts before a user's words, for which "\0" stands.
    turn = [{"role": "user", "content": "\0"}]
    prefix = tokenizer.apply_chat_template(turn, tokenize=False).partition("\0")[0]

    def build(index: int, path: Path) -> None:
        numbers = range(index * PROMPTS_PER_FILE, (index + 1) * PROMPTS_PER_FILE)
        openers = [_OPENERS[number % len(_OPENERS)] for number in numbers]
        starts = [tokenizer.encode(prefix + text, add_special_tokens=False) for text in openers]
        answers = generate_answers(target, starts, (), _MAX_TOKENS, batch_size, seeds=numbers)
        prompts = []
        for opener, answer in zip(openers, answers, strict=True):
            ids = answer.tokens[answer.prompt_length :].tolist()
            text = opener + tokenizer.decode(ids, skip_special_tokens=True)
            if ids[-1] not in target.stop_ids:  # the length limit cut it off
                text = _whole_sentences(text)
            prompts.append(text.strip())
        atomic.write(path, json.dumps(prompts).encode())

    build_missing(paths, build, progress)


def read_self_prompts(paths: Sequence[Path], count: int) -> list[str]:
    """Read `count` prompts from these files, and keep the distinct ones that are not empty."""
    texts = []
    for path in paths:
        texts += json.loads(path.read_text(encoding="utf-8"))
    return [text for text in dict.fromkeys(texts[:count]) if text]


def _whole_sentences(text: str) -> str:
    """The text up to the end of its last whole sentence. Empty if it has none."""
    sentences = re.match(r".*[.?!]", text, re.DOTALL)
    return sentences[0] if sentences else ""
