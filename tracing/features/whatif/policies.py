"""The policies by name: reading `tree:15`, and which ones suit a drafter."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from dflash2.errors import UserError
from tracing.features.whatif import own_policy, proposals
from tracing.features.whatif.lattices import AnswerLattices
from tracing.features.whatif.own_policy import OwnPolicy
from tracing.features.whatif.proposals import Propose
from tracing.format.trace import MAX_SLOTS, Run

_LONG_MATCH = 4  # tokens, after which `hybrid` looks up unless it is given another number
# These drafters draft slot by slot, so a slot's candidates hold only after their own path.
_ONE_BY_ONE = ("ngram", "draft_model")


class Kind(NamedTuple):
    """A built-in policy, before it is given its argument."""

    propose: Callable[[AnswerLattices, Any], Propose]
    words: str  # with {} for its argument
    argument: str = ""  # N for a count, P for a probability, or [N] if it may be left out
    needs_block: bool = False  # if so, the drafter must give all its slots at once

    @property
    def needs_argument(self) -> bool:
        return self.argument in ("N", "P")


def _ignoring_argument(
    propose: Callable[[AnswerLattices], Propose],
) -> Callable[[AnswerLattices, Any], Propose]:
    return lambda lattices, _: propose(lattices)


KINDS = {
    "chain": Kind(_ignoring_argument(proposals.chain), "The drafter's whole path"),
    "no-selector": Kind(_ignoring_argument(proposals.no_selector), "Each slot's first candidate"),
    "verify": Kind(proposals.chain, "Draft the whole block, verify its first {}", "N"),
    # The block size chooses the lattices themselves, in `Policy.slots`.
    "block": Kind(_ignoring_argument(proposals.chain), "Draft with a block size of {}", "N"),
    "tree": Kind(proposals.tree, "A tree of the {} likeliest nodes", "N", needs_block=True),
    "cutoff": Kind(proposals.cutoff, "End the path where its confidence falls below {}", "P"),
    "ngram": Kind(
        lambda lattices, slots: proposals.ngram(lattices, slots or lattices.slots),
        "N-gram lookup",
        "[N]",
    ),
    "hybrid": Kind(
        lambda lattices, match: proposals.hybrid(lattices, match or _LONG_MATCH),
        "Lookup after a long match, else the drafter",
        "[N]",
    ),
    "viterbi": Kind(
        _ignoring_argument(proposals.viterbi), "The likeliest whole path", needs_block=True
    ),
    "oracle": Kind(
        _ignoring_argument(proposals.oracle), "The most that any path could give", needs_block=True
    ),
}
NAMES = ", ".join(
    f"{name}:{kind.argument}" if kind.needs_argument else name for name, kind in KINDS.items()
)


@dataclass(frozen=True)
class Policy:
    """A way of choosing the drafts to verify: a built-in kind with its argument, or a user's."""

    spec: str  # as it was given
    kind: str  # a key of `KINDS`, or "own"
    argument: Any = None  # its number, or the user's function

    @property
    def words(self) -> str:
        return "Your own" if self.kind == "own" else KINDS[self.kind].words.format(self.argument)

    def slots(self, run: Run) -> int:
        """The slots of the block whose lattices this policy needs."""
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
        """The function that gives this policy's proposals along one answer."""
        if self.kind == "own":
            return own_policy.proposer_of(lattices, self.argument, self.spec)
        return KINDS[self.kind].propose(lattices, self.argument)


def parse_policy(spec: str | OwnPolicy, files: bool = True) -> Policy:
    """Read a policy from its name or its function.

    With `files`, FILE.py:FUNCTION runs that file.
    """
    if callable(spec):
        return Policy(getattr(spec, "__name__", "own"), "own", spec)
    spec = spec.strip()
    file, _, function = spec.rpartition(":")
    if file.endswith(".py") or spec.endswith(".py"):
        if not files:
            raise UserError("The page runs no file. Give your own policy to the whatif command.")
        if not file:  # no function is named, which `from_file` will say
            file, function = spec, ""
        return Policy(spec, "own", own_policy.from_file(file, function))
    name, _, argument = spec.lower().partition(":")
    if name not in KINDS:
        raise UserError(f"There is no policy {spec[:40]!r}. Choose from: {NAMES}.")
    kind = KINDS[name]
    if not argument and not kind.needs_argument:
        return Policy(spec, name)
    if not kind.argument:
        raise UserError(f"The policy {name} takes no number.")
    if kind.argument == "P":
        return Policy(spec, name, _probability(name, argument))
    return Policy(spec, name, _count(name, argument))


def _probability(name: str, argument: str) -> float:
    with suppress(ValueError):
        if 0 <= (probability := float(argument)) <= 1:
            return probability
    raise UserError(f"{name} takes a probability from 0 to 1, as in {name}:0.1.")


def _count(name: str, argument: str) -> int:
    with suppress(ValueError):
        if 1 <= (count := int(argument)) <= MAX_SLOTS:
            return count
    raise UserError(f"{name} takes a whole number from 1 to {MAX_SLOTS}, as in {name}:4.")


def baseline(run: Run) -> Policy:
    """The run's own way of drafting."""
    return parse_policy(f"verify:{run.verified}" if run.verified < run.slots else "chain")


def usual_policies(run: Run) -> list[Policy]:
    """A spread of each kind that suits this drafter."""
    slots = run.slots
    specs = ["chain"]
    if run.selector:
        specs.append("no-selector")
    fewer = [n for n in sorted({1, slots // 2, slots * 3 // 4}) if 0 < n < slots]
    if run.method in _ONE_BY_ONE:
        specs += [f"block:{n + 1}" for n in fewer]
    else:
        specs += [f"verify:{n}" for n in fewer]
        specs += [f"block:{run.block_size - slots + n}" for n in fewer[-2:]]
        # Trees whose verify, with the anchor, is 1, 2 and 4 times as wide as the chain's.
        tree_sizes = {min(MAX_SLOTS, times * (slots + 1) - 1) for times in (1, 2, 4)}
        specs += [f"tree:{n}" for n in sorted(tree_sizes)]
        specs += ["viterbi", "oracle"]
    if run.method != "ngram":
        specs += ["cutoff:0.1", "cutoff:0.3", "ngram", "hybrid"]
    return list(map(parse_policy, specs))
