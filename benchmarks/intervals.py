"""The intervals' coverage and power on real prompts: python -m benchmarks.intervals PROMPTS OUT

PROMPTS is a folder with gsm8k-test-200.jsonl, humaneval.jsonl and self-instruct.jsonl. The demo
pair answers 66 of their prompts into OUT, and exact what-if gives each answer's steps under some
policies. Those answers are then the population: its figures are the truth, and small sets are
drawn from it with replacement.
"""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

import tracing
from benchmarks.split_prompts import CODE_TRAINED, GENERAL_TRAINED
from tracing.kinds.reading import read_prompts
from tracing.stats.change import Floats, over_same_prompts
from tracing.stats.intervals import (
    Interval,
    excludes_zero,
    interval,
    jackknife,
    leaving_one_out,
    length_interval,
)

_POLICIES = ("no-selector", "verify:3", "tree:15", "hybrid", "ngram")
_SIZES = (2, 3, 6, 12, 24)
_TRIALS = 2000
_MOST = 8  # tokens a step

# From each prompt's tokens, its steps before and its steps after.
Method = Callable[[Floats, Floats, Floats], Interval | None]


def mixed_prompts(folder: Path) -> list[str]:
    """Return arithmetic, code and prose that the demo drafters were not trained on."""
    arithmetic = read_prompts(folder / "gsm8k-test-200.jsonl")[:30]
    code = read_prompts(folder / "humaneval.jsonl")[CODE_TRAINED:][:18]
    prose = read_prompts(folder / "self-instruct.jsonl")[GENERAL_TRAINED:][:18]
    return [request.text for request in (*arithmetic, *code, *prose)]


def population(answers: Sequence[Path]) -> tuple[Floats, dict[str, Floats]]:
    """Return each answer's tokens, and its steps by policy."""
    tokens = []
    steps = []
    for path in answers:
        rows = tracing.whatif(path, policies=("chain", *_POLICIES))["policies"].set_index("policy")
        tokens.append(rows.steps["chain"] * rows.acceptance_length["chain"])
        steps.append(rows.steps)
    by_policy = {
        policy: np.array([row[policy] for row in steps], float) for policy in ("chain", *_POLICIES)
    }
    return np.round(tokens), by_policy


def of_the_log_ratio(tokens: Floats, before: Floats, after: Floats) -> Interval | None:
    """Return this program's interval."""
    return over_same_prompts((tokens, before), (tokens, after), _MOST).interval


def of_the_difference(tokens: Floats, before: Floats, after: Floats) -> Interval | None:
    """Return the interval of the plain alternative, a jackknife of the difference itself."""
    length_before, parts_before = leaving_one_out((tokens, before))
    length_after, parts_after = leaving_one_out((tokens, after))
    return interval(jackknife(length_after - length_before, parts_after - parts_before, after))


def _draws(prompts: int, size: int) -> np.ndarray:
    return np.random.default_rng(size).integers(prompts, size=(_TRIALS, size))


def _coverage(intervals: Sequence[Interval | None], truth: float) -> str:
    given = [ends for ends in intervals if ends]
    if not given:
        return "none given"
    covered = np.mean([low <= truth <= high for low, high in given])
    return f"{covered:.0%} of {len(given) / len(intervals):.0%}"


def _print_change(name: str, method: Method, tokens: Floats, before: Floats, after: Floats) -> None:
    """Print a row: by size, the coverage, and how often the change is found with its true sign."""
    truth = tokens.sum() / after.sum() - tokens.sum() / before.sum()
    cells = []
    for size in _SIZES:
        draws = _draws(len(tokens), size)
        intervals = [method(tokens[draw], before[draw], after[draw]) for draw in draws]
        clear = [ends for ends in intervals if ends and excludes_zero(ends)]
        power = sum(low * truth > 0 for low, _ in clear) / _TRIALS
        cells.append(f"{_coverage(intervals, truth)}; {power:.0%}")
    print(f"| {name}, {truth:+.2f} | {' | '.join(cells)} |", flush=True)


def _print_length(name: str, tokens: Floats, steps: Floats) -> None:
    truth = tokens.sum() / steps.sum()
    cells = []
    for size in _SIZES:
        draws = _draws(len(tokens), size)
        intervals = [length_interval((tokens[draw], steps[draw]), _MOST) for draw in draws]
        cells.append(_coverage(intervals, truth))
    print(f"| {name}, {truth:.2f} | {' | '.join(cells)} |", flush=True)


def main(folder: Path, out: Path) -> None:
    answers = tracing.record_many(mixed_prompts(folder), out, max_new_tokens=96)
    tokens, steps = population(answers)
    print(f"By prompts, {_SIZES}: the coverage of those given; how often the change is found")
    for policy in ("chain", "ngram"):
        _print_length(policy, tokens, steps[policy])
    for method in (of_the_log_ratio, of_the_difference):
        print(method.__doc__)
        for policy in _POLICIES:
            _print_change(policy, method, tokens, steps["chain"], steps[policy])


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
