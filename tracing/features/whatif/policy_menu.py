"""The kinds of policy as a menu, for those who do not know their names."""

from typing import NamedTuple

from dflash2.errors import UserError
from tracing.features.whatif.policies import obstacle_to
from tracing.format.trace import MAX_SLOTS, Run


class MenuEntry(NamedTuple):
    """A kind of policy in plain words."""

    kind: str  # a key of `KINDS`
    label: str
    asks_for: str = ""  # the label of its number, if it takes one


_ENTRIES = (
    MenuEntry("verify", "Verify fewer drafts", "Drafts"),
    MenuEntry("block", "A block of another size", "Drafts"),
    MenuEntry("tree", "A tree of drafts", "Drafts"),
    MenuEntry("cutoff", "Stop when unsure", "Sure, at least (%)"),
    MenuEntry("ngram", "Lookup in the text", "Drafts"),
    MenuEntry("hybrid", "Lookup, or else the drafter", "Tokens to match"),
    MenuEntry("no-selector", "Selector off"),
    MenuEntry("viterbi", "The likeliest whole path"),
    MenuEntry("oracle", "A perfect selector"),
)


def menu_for(run: Run) -> list[MenuEntry]:
    """The entries that would change something for this run's drafter."""
    pointless = set()
    if not run.selector:
        pointless.add("no-selector")
    if run.slots == 1:
        pointless.add("verify")
    if run.method == "ngram":
        pointless |= {"cutoff", "hybrid", "ngram"}
    suitable = [entry for entry in _ENTRIES if not obstacle_to(entry.kind, run)]
    return [entry for entry in suitable if entry.kind not in pointless]


def spec_from_menu(kind: str, number: str, run: Run) -> str:
    """The name of the policy that an entry and its number mean: `block:4` for 3 drafts."""
    entry = next((entry for entry in menu_for(run) if entry.kind == kind), None)
    if entry is None:
        raise UserError("That kind of policy does not suit this drafter.")
    if not entry.asks_for:
        return kind
    if kind == "cutoff":
        return f"cutoff:{_whole_number(number.strip().removesuffix('%'), 100) / 100:g}"
    if kind == "block":
        beside_drafts = run.block_size - run.slots  # the anchor, unless it drafts too
        return f"block:{_whole_number(number, MAX_SLOTS - beside_drafts) + beside_drafts}"
    most = run.slots if kind == "verify" else MAX_SLOTS
    return f"{kind}:{_whole_number(number, most)}"


def _whole_number(text: str, most: int) -> int:
    if text.strip() not in map(str, range(1, most + 1)):
        raise UserError(f"Type a whole number from 1 to {most}.")
    return int(text)
