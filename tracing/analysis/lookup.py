"""The baseline that needs no drafter: copy what followed the last few tokens before."""

from collections.abc import Sequence

from tracing.format.consistency import matching_prefix

_LONGEST = 3


def lookup_steps(text: Sequence[int], start: int, slots: int) -> int:
    """Steps that n-gram prompt lookup needs for a greedy answer which begins at `start`."""
    follows: dict[tuple[int, ...], int] = {}  # the position after each n-gram's latest occurrence
    position, indexed, steps = start, 0, 0
    while position < len(text) - 1:
        for end in range(indexed + 1, position + 1):
            follows |= {tuple(text[end - n : end]): end for n in range(1, min(_LONGEST, end) + 1)}
        indexed, after = position, position + 1
        grams = (tuple(text[max(0, after - n) : after]) for n in range(_LONGEST, 0, -1))
        found = next((follows[gram] for gram in grams if gram in follows), None)
        draft = [] if found is None else text[found : min(found + slots, after)]
        position, steps = after + matching_prefix(draft, text[after : after + slots]), steps + 1
    return steps
