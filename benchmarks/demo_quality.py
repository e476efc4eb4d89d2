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

import torch

import tracing
from dflash2 import Hooks, Settings, Target
from dflash2.proposers.interface import Proposer
from dflash2.training.answer_store import AnswerStore, build_missing, write_shards
from dflash2.training.answers import Answer
from tracing.bundled.published import DEMO_TARGET
from tracing.engines.model_cache import MODELS
from tracing.format.consistency import matching_prefix
from tracing.report.blocks import with_interval
from tracing.request.options import resolve
from tracing.request.prompt_files import read_prompts
from tracing.runs.tables.header import loops
from tracing.stats.intervals import length_interval, ratio_interval
from tracing.stats.summary import by_slot

TOKENS, SLOTS, TAPS = 128, 7, (1, 14, 23, 28)
SETS = {"gsm8k": 100, "gsm8k-steps": 40, "general": 40, "own-general": 40, "code": 34}
SAMPLED_SETS = {"gsm8k": 12, "own-general": 8}
ARMS = {
    "DFlash2": ("demo", True),
    "DFlash2, selector off": ("demo", False),
    "DSpark": ("demo-dspark", True),
    "DFlash": ("demo-dflash", True),
    "N-gram prompt lookup": ("ngram", False),
}
SAMPLING = {"temperature": 1.0, "top_p": 0.95, "top_k": 20, "max_new_tokens": TOKENS}
Runs = list[dict]  # for each answer: its tokens after the first, whether it loops, and its steps


def prompts(folder: Path, name: str, count: int) -> list:
    own = Path(__file__).with_name("general-prompts.txt")
    found = read_prompts(own if name == "own-general" else folder / f"test-{name}.jsonl")
    return found[:: len(found) // count][:count] if name == "own-general" else found[:count]


def answers(folder: Path, work: Path, name: str) -> list[Answer]:
    with MODELS.pytorch(resolve({"drafter": "none"})) as engine:
        ids = [engine.chat.render(q.messages).token_ids for q in prompts(folder, name, SETS[name])]
        store = AnswerStore(write_shards(engine.target, DEMO_TARGET, [ids], TAPS, TOKENS, work, id))
    return [store[index] for index in range(len(store))]


@torch.inference_mode()
def walk(target: Target, proposer: Proposer, answer: Answer, selector: bool) -> list[list[int]]:
    """Each step's verified and accepted drafts."""
    text, position, read, steps = answer.tokens.tolist(), answer.prompt_length, 0, []
    session = proposer.start(target, Settings(selector=selector), torch.Generator(), Hooks())
    while position < len(text) - 1:
        session.extend(text[read:position], answer.features[read:position])
        slots = min(SLOTS, answer.prompt_length + TOKENS - position - 1)
        draft = session.propose(answer.tokens[position], slots)
        path = [] if draft is None else draft.path.tolist()
        ahead = text[position + 1 : position + 1 + len(path)]
        steps.append([len(ahead), matching_prefix(path, ahead)])
        read, position = position, position + steps[-1][1] + 1
    return steps


def described(output: Sequence[int], steps: list) -> dict:
    return {"tokens": len(output) - 1, "loops": loops(output), "steps": steps}


def greedy(folder: Path, work: Path, name: str, arm: str) -> Runs:
    found = answers(folder, work, name)
    with MODELS.pytorch(resolve({"drafter": ARMS[arm][0]})) as engine:
        walks = [walk(engine.target, engine.proposer, a, ARMS[arm][1]) for a in found]
    return [
        described(a.tokens[a.prompt_length :].tolist(), w)
        for a, w in zip(found, walks, strict=True)
    ]


def sampled(folder: Path, work: Path, name: str, arm: str) -> Runs:
    questions = prompts(folder, name, SAMPLED_SETS[name])
    traces = (
        tracing.record(q.text, drafter=ARMS[arm][0], seed=i, **SAMPLING)
        for i, q in enumerate(questions)
    )
    return [
        described(t.output.token_ids, [[s.verified, s.accepted] for s in t.steps]) for t in traces
    ]


def pooled(runs: Runs, interval: bool = True) -> str:
    totals, counts = [run["tokens"] for run in runs], [len(run["steps"]) for run in runs]
    return with_interval(
        sum(totals) / sum(counts), length_interval((totals, counts), 8) if interval else None
    )


def gain(on: Runs, off: Runs) -> str:
    fewer, more = ([len(run["steps"]) for run in runs] for runs in (on, off))
    low, high = ratio_interval(more, fewer)
    return f"{sum(more) / sum(fewer) - 1:+.1%} ({low - 1:+.1%} to {high - 1:+.1%})"


def print_table(head: Sequence[str], rows: dict[str, Sequence[str]]) -> None:
    lines = [
        ["", *head],
        ["---"] * (len(head) + 1),
        *([name, *cells] for name, cells in rows.items()),
    ]
    print("".join(f"| {' | '.join(line)} |\n" for line in lines))


def main(folder: Path, work: Path) -> None:
    arms, drafters = list(ARMS), [arm for arm in ARMS if ARMS[arm][1]]
    jobs = [(greedy, name, arm) for arm in reversed(arms) for name in SETS]
    jobs += [(sampled, name, arm) for arm in drafters for name in SAMPLED_SETS]
    paths = [work / f"{job.__name__} {name} {arm}.json" for job, name, arm in jobs]

    def build(index: int, scratch: Path) -> None:
        job, name, arm = jobs[index]
        scratch.write_text(json.dumps(job(folder, work, name, arm)))

    build_missing(paths, build, partial(print, "done:", file=sys.stderr))
    found = {job: json.loads(path.read_text()) for job, path in zip(jobs, paths, strict=True)}
    for job, sets, names in ((greedy, SETS, arms), (sampled, SAMPLED_SETS, drafters)):
        rows = {arm: [pooled(found[job, name, arm]) for name in sets] for arm in names}
        ours = [found[job, name, "DFlash2"] for name in sets]
        if job is greedy:
            offs = [found[job, name, "DFlash2, selector off"] for name in sets]
            rows["The selector's gain"] = list(map(gain, ours, offs))
        rows["Answers that loop"] = [
            f"{sum(r['loops'] for r in runs)} of {len(runs)}" for runs in ours
        ]
        rows["DFlash2 without those"] = [
            pooled([r for r in runs if not r["loops"]], False) for runs in ours
        ]
        print_table(list(sets), rows)
    judged = {
        arm: Counter(tuple(s) for r in found[greedy, "gsm8k", arm] for s in r["steps"])
        for arm in arms[:-1]
    }
    rates = {arm: [f"{rate:.1%}" for rate in by_slot(counts)[1]] for arm, counts in judged.items()}
    print_table([f"slot {slot}" for slot in range(SLOTS)], rates)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
