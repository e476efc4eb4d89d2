"""The policies by name: reading `tree:15`, and which ones suit a drafter."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from dflash2.errors import UserError
from tracing.features.whatif import own_policy, proposals
from tracing.features.whatif.lattices import AnswerLattices
from tracing.features.whatif.own_policy import OwnPolicy
from tracing.features.whatif.proposals import Propose
from tracing.format.trace import MAX_SLOTS, Run

_LONG_MATCH = 4
_ONE_BY_ONE = ("ngram", "draft_model")  # their later candidates hold only after their own path


class Kind(NamedTuple):
    propose: Callable[[AnswerLattices, Any], Propose]
    words: str  # with {} for its argument
    argument: str = ""  # N, P, or [N] if it may be left out
    needs_block: bool = False


KINDS = {
    "chain": Kind(lambda x, _: proposals.chain(x), "The drafter's whole path"),
    "no-selector": Kind(lambda x, _: proposals.no_selector(x), "Each slot's first candidate"),
    "verify": Kind(proposals.chain, "Draft the whole block, verify its first {}", "N"),
    "block": Kind(lambda x, _: proposals.chain(x), "Draft with a block size of {}", "N"),
    "tree": Kind(proposals.tree, "A tree of the {} likeliest nodes", "N", True),
    "cutoff": Kind(proposals.cutoff, "End the path where its confidence falls below {}", "P"),
    "ngram": Kind(lambda x, n: proposals.ngram(x, n or x.slots), "N-gram lookup", "[N]"),
    "hybrid": Kind(
        lambda x, n: proposals.hybrid(x, n or _LONG_MATCH),
        "Lookup after a long match, else the drafter",
        "[N]",
    ),
    "viterbi": Kind(lambda x, _: proposals.viterbi(x), "The likeliest whole path", "", True),
    "oracle": Kind(lambda x, _: proposals.oracle(x), "The most that any path could give", "", True),
}
NAMES = ", ".join(
    name + f":{kind.argument}" * (len(kind.argument) == 1) for name, kind in KINDS.items()
)


@dataclass(frozen=True)
class Policy:
    spec: str  # as it was given
    kind: str  # of `KINDS`, or "own"
    argument: Any = None

    @property
    def words(self) -> str:
        return "Your own" if self.kind == "own" else KINDS[self.kind].words.format(self.argument)

    def slots(self, run: Run) -> int:
        """Of the block whose lattices it needs."""
        if self.kind in KINDS and KINDS[self.kind].needs_block and run.method in _ONE_BY_ONE:
            raise UserError(
                f"{self.spec} needs a drafter that gives all its slots at once, such as DFlash2."
            )
        if self.kind != "block":
            return run.slots
        if (slots := int(self.argument) + run.slots - run.block_size) < 1:
            raise UserError(f"{self.spec} leaves no slot to draft: the block counts the anchor.")
        return slots

    def start(self, lattices: AnswerLattices) -> Propose:
        if self.kind == "own":
            return own_policy.own(lattices, self.argument, self.spec)
        return KINDS[self.kind].propose(lattices, self.argument)


def parse(spec: str | OwnPolicy, files: bool = True) -> Policy:
    """With `files`, FILE.py:FUNCTION runs that file."""
    if callable(spec):
        return Policy(getattr(spec, "__name__", "own"), "own", spec)
    spec = spec.strip()
    file, _, function = spec.rpartition(":")
    if file.endswith(".py") or spec.endswith(".py"):
        if not files:
            raise UserError("The page runs no file. Give your own policy to the whatif command.")
        return Policy(spec, "own", own_policy.from_file(file or spec, function if file else ""))
    name, _, text = spec.lower().partition(":")
    if name not in KINDS:
        raise UserError(f"There is no policy {spec[:40]!r}. Choose from: {NAMES}.")
    wanted = KINDS[name].argument
    if not text and len(wanted) != 1:
        return Policy(spec, name)
    if not wanted:
        raise UserError(f"The policy {name} takes no number.")
    try:
        value = float(text) if wanted == "P" else int(text)
    except ValueError:
        value = -1
    if wanted == "P" and not 0 <= value <= 1:
        raise UserError(f"{name} takes a probability from 0 to 1, as in {name}:0.1.")
    if wanted != "P" and not 1 <= value <= MAX_SLOTS:
        raise UserError(f"{name} takes a whole number from 1 to {MAX_SLOTS}, as in {name}:4.")
    return Policy(spec, name, value)


def baseline(run: Run) -> Policy:
    """The run's own way of drafting."""
    return parse(f"verify:{run.verified}" if run.verified < run.slots else "chain")


def usual(run: Run) -> list[Policy]:
    """A spread of each kind that suits this drafter."""
    slots, specs = run.slots, ["chain", *["no-selector"] * run.selector]
    fewer = [n for n in sorted({1, slots // 2, slots * 3 // 4}) if 0 < n < slots]
    if run.method in _ONE_BY_ONE:
        specs += [f"block:{n + 1}" for n in fewer]
    else:
        specs += [f"verify:{n}" for n in fewer]
        specs += [f"block:{run.block_size - slots + n}" for n in fewer[-2:]]
        sizes = {min(MAX_SLOTS, times * (slots + 1) - 1) for times in (1, 2, 4)}
        specs += [*(f"tree:{n}" for n in sorted(sizes)), "viterbi", "oracle"]
    if run.method != "ngram":
        specs += ["cutoff:0.1", "cutoff:0.3", "ngram", "hybrid"]
    return list(map(parse, specs))
