"""The doctor on planted faults and on sound runs: python -m benchmarks.faults PROMPTS PART OUT

PROMPTS is a folder with gsm8k-train.jsonl, gsm8k-test-200.jsonl, humaneval.jsonl and
self-instruct.jsonl. PART is one of these:

- `tuning`, `report`, `further`: the demo pair. No two use the same prompt. The report has more
  kinds of fault than the tuning. The last part has only other kinds, and no sound runs.
- `second-target`: GPT-2, with a small drafter that is first trained in OUT.
- `untrained`: DistilGPT-2, with a drafter that is trained for only 12 steps.
- `draft-model`: GPT-2, with DistilGPT-2 as its draft model.

Each case's traces and experiment are saved in OUT as it ends. A second run goes on from there, and
judges all cases afresh, so a change to the checks or the verdict is measured with no model. With
`0/2` or `1/2` after OUT, two processes share the work.
"""

import sys
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

import tracing
from benchmarks import other_pairs
from benchmarks.fault_cases import Case, Cases, Truth, demo_cases
from dflash2.atomic import write
from tracing.features.doctor.examination import Diagnosis, examine
from tracing.features.doctor.experiment import Experiment
from tracing.features.doctor.probing.answers import can_be_scored
from tracing.features.doctor.probing.conclusion import conclusion
from tracing.runs.tables.trace_set import open_set

# A fault is costly if it leaves at most this share of the sound drafter's tokens a step.
_COSTLY_SHARE = 0.8
_CLEARING = ("sound", "hard text")  # the verdicts that find no fault with the drafter
_MEASURED = TypeAdapter(tuple[Experiment | None, Truth])
_MEASURED_FILE = "measured.json"


@dataclass(frozen=True)
class Judged:
    """What the doctor says of a case, from its traces alone and with the probe."""

    name: str
    truth: Truth
    length: float
    answers: int
    loops: int  # answers that loop or are blank
    alone: Diagnosis
    probed: Diagnosis  # the same, where there is no probe

    @property
    def fix(self) -> dict[str, Any] | None:
        return next((finding.fix for finding in self.probed.findings if finding.fix), None)

    @property
    def is_costly(self) -> bool:
        """Whether a fault takes much. A drafter that has no sound twin is the fault itself."""
        if self.truth.fault is None:
            return False
        sound_length = self.truth.sound_length
        return sound_length is None or self.length <= _COSTLY_SHARE * sound_length


def cases(folder: Path, part: str, out: Path) -> Cases:
    match part:
        case "second-target":
            return other_pairs.second_target_cases(folder, out)
        case "untrained":
            return other_pairs.untrained_cases(folder, out)
        case "draft-model":
            return other_pairs.draft_model_cases(folder)
    return demo_cases(folder, part)


def save(case: Case, folder: Path) -> None:
    """Save a case. The file that is written last marks it as whole."""
    (folder / "traces").mkdir(parents=True, exist_ok=True)
    for number, trace in enumerate(case.traces):
        trace.save(folder / "traces" / f"{number}.json.gz")
    write(folder / _MEASURED_FILE, _MEASURED.dump_json((case.experiment, case.truth)))


def judge(folder: Path) -> Judged:
    """Have the doctor judge a saved case."""
    experiment, truth = _MEASURED.validate_json((folder / _MEASURED_FILE).read_bytes())
    traces = open_set(folder / "traces")
    length = tracing.summarize(folder / "traces").acceptance_length
    assert length is not None
    return Judged(
        name=folder.name,
        truth=truth,
        length=length,
        answers=len(traces),
        loops=sum(not can_be_scored(traces.load(number)) for number in range(len(traces))),
        alone=examine(traces),
        probed=examine(traces, experiments=[conclusion(experiment)] if experiment else []),
    )


def _warns_alone(case: Judged) -> bool:
    return case.alone.warnings > 0


def _warns_with_probe(case: Judged) -> bool:
    return case.probed.warnings > 0


def _is_cleared(case: Judged) -> bool:
    return case.probed.verdict.kind in _CLEARING


def _fix_is_right(case: Judged) -> bool:
    return case.fix == case.truth.right_fix


def report(finished: list[Judged]) -> None:
    """Print each case, then how often the doctor warned and how often its fix was right."""
    for case in finished:
        _print_case(case)
    faulty = [case for case in finished if case.truth.fault]
    sound = [case for case in finished if not case.truth.fault]
    costly = [case for case in faulty if case.is_costly]
    mendable = [case for case in costly if case.truth.right_fix]
    with_a_fix = [case for case in finished if case.fix]
    print(f"\n{len({case.truth.fault for case in faulty})} kinds of fault in {len(faulty)} cases")
    loops = sum(case.loops for case in finished)
    print(f"{loops} of {sum(case.answers for case in finished)} answers loop or are blank")
    _print_row("Costly faults with a warning, from the trace alone", costly, _warns_alone)
    _print_row("The same with the probe", costly, _warns_with_probe)
    _print_row("Costly faults that are called sound or hard text", costly, _is_cleared)
    _print_row("Mendable ones with the right fix", mendable, _fix_is_right)
    _print_row("Fixes that are wrong", with_a_fix, lambda case: not _fix_is_right(case))
    _print_row("Sound runs with a warning, from the trace alone", sound, _warns_alone)
    _print_row("Sound runs with a warning, with the probe", sound, _warns_with_probe)
    for label, group in (("costly faults", costly), ("sound runs", sound)):
        verdicts = Counter(case.probed.verdict.kind for case in group)
        print(f"Verdicts on {label}: {dict(verdicts.most_common())}")


def _print_case(case: Judged) -> None:
    line = f"{case.name}: {case.length:.2f} tokens a step"
    if case.truth.sound_length:
        line += f" (sound: {case.truth.sound_length:.2f})"
    line += f"; alone: {case.alone.verdict.kind}; probed: {case.probed.verdict.kind}"
    for finding in case.probed.findings:
        if finding.severity != "note":
            line += f"; {finding.code}"
    if case.fix:
        line += "; the right fix" if _fix_is_right(case) else f"; a wrong fix, {case.fix}"
    print(line)


def _print_row(label: str, among: list[Judged], holds: Callable[[Judged], bool]) -> None:
    print(f"| {label} | {sum(map(holds, among))} of {len(among)} |")


def main(folder: str, part: str, out: str, share: str = "0/1") -> None:
    """Run this process's share of the cases that are not saved yet, and report on all saved."""
    this_process, processes = map(int, share.split("/"))
    for number, (name, run_case) in enumerate(cases(Path(folder), part, Path(out))):
        place = Path(out, part, name)
        if number % processes == this_process and not (place / _MEASURED_FILE).exists():
            save(run_case(), place)
    saved = sorted(Path(out, part).glob(f"*/{_MEASURED_FILE}"))
    report([judge(path.parent) for path in saved])


if __name__ == "__main__":
    warnings.simplefilter("ignore", tracing.RequestWarning)
    main(*sys.argv[1:])
