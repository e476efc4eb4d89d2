"""How good the bundled drafters are: demo_quality.py PROMPTS WORK

PROMPTS is the folder that split_prompts.py wrote. Results go into WORK as they are made, so it
resumes, and several copies can share the work.

A greedy answer is the same whatever drafts it. So the target answers each set once, in a batch,
and each drafter then walks along those answers exactly as a run would. Sampled figures come from
ordinary runs.
"""

import json
import sys
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import torch

import tracing
from dflash2 import Hooks, Settings, Target
from dflash2.proposers.interface import Proposer
from dflash2.training.answer_store import AnswerStore, build_missing, write_shards
from dflash2.training.answers import Answer
from tracing.bundled.published import DEMO_TARGET
from tracing.engines.model_cache import MODELS
from tracing.format.consistency import matching_prefix
from tracing.kinds.reading import read_prompts
from tracing.report.blocks import with_interval
from tracing.request.options import resolve
from tracing.request.request import Request
from tracing.runs.tables.header import loops
from tracing.stats.intervals import length_interval, ratio_interval
from tracing.stats.summary import by_slot


class Arm(NamedTuple):
    """One way to draft, which is a row of the tables."""

    drafter: str
    selector: bool


class Run(TypedDict):
    """One drafter's work on one answer."""

    tokens: int  # after the first, which no step gives
    loops: bool
    steps: list[list[int]]  # each step's verified and accepted drafts


Results = dict[tuple[str, str, str], list[Run]]  # by way of decoding, prompt set and arm

TOKENS = 128
SLOTS = 7
TARGET_LAYER_IDS = (1, 14, 23, 28)
SAMPLING: dict[str, Any] = {
    "temperature": 1.0,
    "top_p": 0.95,
    "top_k": 20,
    "max_new_tokens": TOKENS,
}
# How many prompts are taken from each set.
GREEDY_SETS = {"gsm8k": 100, "gsm8k-steps": 40, "general": 40, "own-general": 40, "code": 34}
SAMPLED_SETS = {"gsm8k": 12, "own-general": 8}
ARMS = {
    "DFlash2": Arm("demo", selector=True),
    "DFlash2, selector off": Arm("demo", selector=False),
    "DSpark": Arm("demo-dspark", selector=True),
    "DFlash": Arm("demo-dflash", selector=True),
    "N-gram prompt lookup": Arm("ngram", selector=False),
}
SAMPLED_ARMS = [name for name, arm in ARMS.items() if arm.selector]
TRAINED_ARMS = [name for name, arm in ARMS.items() if arm.drafter != "ngram"]


def prompts(folder: Path, set_name: str, count: int) -> list[Request]:
    """Return the first prompts of a held-out set, or an even spread of the project's own."""
    if set_name != "own-general":
        return read_prompts(folder / f"test-{set_name}.jsonl")[:count]
    requests = read_prompts(Path(__file__).with_name("general-prompts.txt"))
    return requests[:: len(requests) // count][:count]


def greedy_answers(folder: Path, work: Path, set_name: str) -> list[Answer]:
    """Return the target's answers to a set, which are made once and kept in `work`."""
    with MODELS.pytorch(resolve({"drafter": "none"})) as engine:
        requests = prompts(folder, set_name, GREEDY_SETS[set_name])
        batch = [engine.chat.render(request.messages).token_ids for request in requests]
        shards = write_shards(
            engine.target, DEMO_TARGET, [batch], TARGET_LAYER_IDS, TOKENS, work, lambda done: None
        )
        store = AnswerStore(shards)
    return [store[index] for index in range(len(store))]


@torch.inference_mode()
def walk(
    target: Target, proposer: Proposer, answer: Answer, selector: bool, hooks: Hooks
) -> list[list[int]]:
    """Draft along an answer as a run would, and return each step's verified and accepted drafts."""
    session = proposer.start(target, Settings(selector=selector), torch.Generator(), hooks)
    text = answer.tokens.tolist()
    position = answer.prompt_length  # the anchor's
    tokens_read = 0  # by the session
    steps = []
    while position < len(text) - 1:
        session.extend(text[tokens_read:position], answer.features[tokens_read:position])
        slots = min(SLOTS, answer.prompt_length + TOKENS - position - 1)
        draft = session.propose(answer.tokens[position], slots)
        path = [] if draft is None else draft.path.tolist()
        ahead = text[position + 1 : position + 1 + len(path)]
        accepted = matching_prefix(path, ahead)
        steps.append([len(ahead), accepted])
        tokens_read = position
        position += accepted + 1
    return steps


def run_of(output_ids: Sequence[int], steps: list[list[int]]) -> Run:
    return {"tokens": len(output_ids) - 1, "loops": loops(output_ids), "steps": steps}


def greedy_runs(folder: Path, work: Path, set_name: str, arm: Arm) -> list[Run]:
    answers = greedy_answers(folder, work, set_name)
    runs = []
    with MODELS.pytorch(resolve({"drafter": arm.drafter})) as engine:
        assert engine.proposer is not None  # every arm drafts
        for answer in answers:
            steps = walk(engine.target, engine.proposer, answer, arm.selector, Hooks())
            runs.append(run_of(answer.tokens[answer.prompt_length :].tolist(), steps))
    return runs


def sampled_runs(folder: Path, set_name: str, arm: Arm) -> list[Run]:
    runs = []
    for seed, request in enumerate(prompts(folder, set_name, SAMPLED_SETS[set_name])):
        trace = tracing.record(request.text, drafter=arm.drafter, seed=seed, **SAMPLING)
        steps = [[step.verified, step.accepted] for step in trace.steps]
        runs.append(run_of(trace.output.token_ids, steps))
    return runs


def measure(folder: Path, work: Path) -> Results:
    """Run each job that has no file in `work` yet, and return the results of all."""
    jobs = [("greedy", set_name, arm) for arm in reversed(ARMS) for set_name in GREEDY_SETS]
    jobs += [("sampled", set_name, arm) for arm in SAMPLED_ARMS for set_name in SAMPLED_SETS]
    paths = [work / f"{decoding} {set_name} {arm}.json" for decoding, set_name, arm in jobs]

    def run_job(index: int, scratch: Path) -> None:
        decoding, set_name, arm = jobs[index]
        if decoding == "greedy":
            runs = greedy_runs(folder, work, set_name, ARMS[arm])
        else:
            runs = sampled_runs(folder, set_name, ARMS[arm])
        scratch.write_text(json.dumps(runs))

    build_missing(paths, run_job, partial(print, "done:", file=sys.stderr))
    return {job: json.loads(path.read_text()) for job, path in zip(jobs, paths, strict=True)}


def step_counts(runs: list[Run]) -> list[int]:
    return [len(run["steps"]) for run in runs]


def pooled_length(runs: list[Run], show_interval: bool = True) -> str:
    """Format the tokens a step of these runs taken together."""
    tokens = [run["tokens"] for run in runs]
    steps = step_counts(runs)
    interval = length_interval((tokens, steps), SLOTS + 1) if show_interval else None
    return with_interval(sum(tokens) / sum(steps), interval)


def selector_gain(with_selector: list[Run], without_selector: list[Run]) -> str:
    """Format the gain in tokens a step. The answers are the same, so it is a ratio of steps."""
    steps_with = step_counts(with_selector)
    steps_without = step_counts(without_selector)
    interval = ratio_interval(steps_without, steps_with)
    assert interval is not None  # every set has several prompts
    low, high = interval
    return f"{sum(steps_without) / sum(steps_with) - 1:+.1%} ({low - 1:+.1%} to {high - 1:+.1%})"


def count_of_loops(runs: list[Run]) -> str:
    return f"{sum(run['loops'] for run in runs)} of {len(runs)}"


def length_without_loops(runs: list[Run]) -> str:
    return pooled_length([run for run in runs if not run["loops"]], show_interval=False)


def print_table(head: list[str], rows: dict[str, list[str]]) -> None:
    """Print a Markdown table, whose first column holds the rows' names."""
    lines = [["", *head], ["---"] * (len(head) + 1)]
    lines += [[name, *cells] for name, cells in rows.items()]
    for cells in lines:
        print(f"| {' | '.join(cells)} |")
    print()


def print_lengths(results: Results, decoding: str, set_names: list[str], arms: list[str]) -> None:
    """Print the tokens a step of each arm on each set."""

    def runs_by_set(arm: str) -> list[list[Run]]:
        return [results[decoding, set_name, arm] for set_name in set_names]

    rows = {arm: list(map(pooled_length, runs_by_set(arm))) for arm in arms}
    dflash2 = runs_by_set("DFlash2")
    if decoding == "greedy":
        without_selector = runs_by_set("DFlash2, selector off")
        rows["The selector's gain"] = list(map(selector_gain, dflash2, without_selector))
    rows["Answers that loop"] = list(map(count_of_loops, dflash2))
    rows["DFlash2 without those"] = list(map(length_without_loops, dflash2))
    print_table(set_names, rows)


def print_slot_rates(results: Results) -> None:
    """Print how often each slot is accepted once it is reached, on greedy GSM8K."""
    rows = {}
    for arm in TRAINED_ARMS:
        step_kinds: Counter[tuple[int, int]] = Counter()
        for run in results["greedy", "gsm8k", arm]:
            step_kinds.update((verified, accepted) for verified, accepted in run["steps"])
        _, conditional_rates = by_slot(step_kinds)
        rows[arm] = [f"{rate:.1%}" for rate in conditional_rates]
    print_table([f"slot {slot}" for slot in range(SLOTS)], rows)


def main(folder: Path, work: Path) -> None:
    results = measure(folder, work)
    print_lengths(results, "greedy", list(GREEDY_SETS), list(ARMS))
    print_lengths(results, "sampled", list(SAMPLED_SETS), SAMPLED_ARMS)
    print_slot_rates(results)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
