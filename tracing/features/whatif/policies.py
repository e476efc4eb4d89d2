"""The policies by name: reading `tree:15`, and which ones suit a drafter."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from dflash2.english import counted, quoted
from dflash2.errors import UserError
from tracing.features.whatif import own_policy, proposals
from tracing.features.whatif.lattices import AnswerLattices
from tracing.features.whatif.own_policy import OwnPolicy
from tracing.features.whatif.proposals import Propose
from tracing.format.trace import MAX_SLOTS, Run

EARLIEST = "ngram-earliest"
PADDED = "ngram-padded"
_LOOKUPS = ("ngram", EARLIEST, PADDED)
_LONG_MATCH = 4  # tokens, after which `hybrid` looks up unless it is given another number
# These drafters draft slot by slot, so a slot's candidates hold only after their own path.
_ONE_BY_ONE = ("ngram", "draft_model")


class Kind(NamedTuple):
    """A built-in policy, before it is given its argument."""

    propose: Callable[[AnswerLattices, "Policy"], Propose]
    words: str  # with {drafts}, such as "3 drafts", with {argument}, or with the run's {slots}
    argument: str = ""  # N for a count, P for a probability, or [N] if it may be left out
    needs_block: bool = False  # if so, the drafter must give all its slots at once
    reads_scores: bool = False  # if so, it must be known what the drafter's scores mean

    @property
    def needs_argument(self) -> bool:
        return self.argument in ("N", "P")


def _ignoring_policy(
    propose: Callable[[AnswerLattices], Propose],
) -> Callable[[AnswerLattices, "Policy"], Propose]:
    return lambda lattices, _: propose(lattices)


def _with_argument(
    propose: Callable[[AnswerLattices, Any], Propose],
) -> Callable[[AnswerLattices, "Policy"], Propose]:
    return lambda lattices, policy: propose(lattices, policy.argument)


def _lookup(
    propose: Callable[[AnswerLattices, int, int, int], Propose],
) -> Callable[[AnswerLattices, "Policy"], Propose]:
    def start(lattices: AnswerLattices, policy: "Policy") -> Propose:
        return propose(lattices, policy.argument or lattices.slots, *policy.match)

    return start


KINDS = {
    "chain": Kind(_ignoring_policy(proposals.chain), "All {drafts}"),
    "no-selector": Kind(
        _ignoring_policy(proposals.no_selector), "{drafts}, selector off", reads_scores=True
    ),
    "verify": Kind(_with_argument(proposals.chain), "Only {drafts} of the {slots}", "N"),
    # The block size chooses the lattices themselves, in `Policy.slots`.
    "block": Kind(_ignoring_policy(proposals.chain), "A block of {drafts}", "N"),
    "tree": Kind(_with_argument(proposals.tree), "A tree of {drafts}", "N", needs_block=True),
    "cutoff": Kind(
        _with_argument(proposals.cutoff), "Drafts while {argument} sure", "P", reads_scores=True
    ),
    "ngram": Kind(_lookup(proposals.ngram), "Lookup, {drafts}", "[N]"),
    EARLIEST: Kind(_lookup(proposals.ngram_earliest), "Lookup in vLLM 0.28, {drafts}", "[N]"),
    PADDED: Kind(_lookup(proposals.ngram_padded), "Lookup in vLLM 0.35, {drafts}", "[N]"),
    "hybrid": Kind(
        lambda lattices, policy: proposals.hybrid(lattices, policy.argument or _LONG_MATCH),
        "Lookup, or else the drafter",
        "[N]",
    ),
    "viterbi": Kind(
        _ignoring_policy(proposals.viterbi), "The likeliest whole path", needs_block=True
    ),
    "oracle": Kind(_ignoring_policy(proposals.oracle), "A perfect selector", needs_block=True),
}
NAMES = ", ".join(
    f"{name}:{kind.argument}" if kind.needs_argument else name for name, kind in KINDS.items()
)


def obstacle_to(kind: str, run: Run) -> str | None:
    """Why this kind of policy does not suit a run's drafter, worded to follow the policy's name.

    None if it does suit.
    """
    needs = KINDS[kind]
    if run.is_own_method and (needs.needs_block or needs.reads_scores):
        unknown = "what its scores mean"
        if needs.needs_block:
            unknown = "whether a slot's candidates still hold after other drafts than its own"
        return (
            f"does not apply to your own method, since it is not known {unknown}. Build that "
            "choice into the method, and trace it."
        )
    if needs.needs_block and run.method in _ONE_BY_ONE:
        return "needs a drafter that gives all its slots at once, such as DFlash2."
    return None


@dataclass(frozen=True)
class Policy:
    """A way of choosing the drafts to verify: a built-in kind with its argument, or a user's."""

    spec: str  # as it was given
    kind: str  # a key of `KINDS`, "own" or "plain"
    argument: Any = field(default=None, hash=False)  # its number, or the user's function
    match: tuple[int, int] = (1, 3)  # the fewest and the most tokens that a lookup matches

    def words(self, run: Run) -> str:
        """What a step verifies, in a few words."""
        if self.kind == "own":
            return "Your own"
        drafts = counted(self.drafts(run), "draft")
        kind = self.kind
        if kind == "verify" and self.argument >= run.slots:
            kind = "chain"
        if kind in ("chain", "block") and run.method == "ngram":
            kind = "ngram"
        elif (kind, run.slots) == ("chain", 1) or (kind, run.method) == ("block", "draft_model"):
            return drafts
        argument = f"{100 * self.argument:.4g}%" if kind == "cutoff" else self.argument
        return KINDS[kind].words.format(drafts=drafts, argument=argument, slots=run.slots)

    def label(self, run: Run) -> str:
        """The policy's name and, where its number could be misread, the drafts that it means."""
        if self.argument and self.kind in ("block", "verify", *_LOOKUPS):
            return f"{self.spec} ({counted(self.drafts(run), 'draft')})"
        return self.spec

    def drafts(self, run: Run) -> int:
        """The most drafts that a step verifies."""
        if self.kind == "verify":
            return min(int(self.argument), run.slots)
        if self.kind in ("tree", *_LOOKUPS):
            return int(self.argument or run.slots)
        return self.slots(run)

    def looks_up(self, run: Run) -> bool:
        """Whether all its drafts come from lookup."""
        if run.method == "ngram" and self.kind in ("chain", "block", "verify"):
            return True
        return self.kind in _LOOKUPS

    def fitted_to(self, run: Run) -> "Policy":
        """This policy for a run. If the run looks up, vLLM's lookups match as many tokens as it."""
        if self.kind not in (EARLIEST, PADDED) or run.method != "ngram":
            return self
        fewest = run.drafter_settings.get("min_ngram", self.match[0])
        most = run.drafter_settings.get("max_ngram", self.match[1])
        return replace(self, match=(fewest, most))

    def slots(self, run: Run) -> int:
        """The slots of the block whose lattices this policy needs."""
        if self.kind in KINDS and (obstacle := obstacle_to(self.kind, run)):
            raise UserError(f"{self.spec} {obstacle}")
        if self.kind != "block":
            return run.slots
        if (slots := int(self.argument) + run.slots - run.block_size) < 1:
            raise UserError(
                f"{self.spec} has no drafts, since a block's size also counts the token before "
                "them. block:2 has 1 draft."
            )
        return slots

    def start(self, lattices: AnswerLattices) -> Propose:
        """The function that gives this policy's proposals along one answer."""
        if self.kind == "own":
            return own_policy.proposer_of(lattices, self.argument, self.spec)
        return KINDS[self.kind].propose(lattices, self)


PLAIN = Policy("plain decoding", "plain")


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
        raise UserError(f"There is no policy {quoted(spec, 40)}. Choose from: {NAMES}.")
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


def vllm_lookups(drafts: int, run: Run) -> list[Policy]:
    """Lookup with so many drafts, by the rule of each version of vLLM."""
    count = "" if drafts == run.slots else f":{drafts}"
    return [parse_policy(kind + count) for kind in (PADDED, EARLIEST)]


def trained_slots(run: Run) -> int:
    """The drafts in the block that the drafter's checkpoint names."""
    if run.is_own_method:  # its settings are named as its author likes
        return run.slots
    settings = run.drafter_settings | run.checkpoint_settings
    return int(settings.get("block_size") or run.block_size) + run.slots - run.block_size


def larger_block(run: Run) -> Policy:
    """The block that the drafter was trained for, if the run's is smaller. Else one half as large
    again as the run's."""
    slots = trained_slots(run)
    if slots <= run.slots:
        slots = (run.slots + 1) * 3 // 2 - 1
    return parse_policy(f"block:{min(MAX_SLOTS, slots + run.block_size - run.slots)}")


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
    policies = [policy for policy in map(parse_policy, specs) if not obstacle_to(policy.kind, run)]
    return policies + vllm_lookups(slots, run) + vllm_lookups(max(1, slots // 2), run)
