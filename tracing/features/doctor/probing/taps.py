"""Finding the target layers that a drafter was trained on, when its config names others."""

from collections.abc import Callable, Sequence


def sweep(
    ids: Sequence[int], layers: Sequence[int], score: Callable[[list[int]], float], margin: float
) -> list[list[int]]:
    """Move each tap in turn to the layer that scores best, if that gains `margin`.

    Returns the ids that it ends with, or nothing if none moved. Neighbouring layers hold much the
    same features, so after those ids come their rivals: the same with one tap at its runner-up.
    """
    best = list(ids)
    runners_up = []
    for tap, current in enumerate(ids):
        scores = {layer: score(_moved(best, tap, layer)) for layer in {current, *layers}}
        scores[current] += margin
        ranked = sorted(scores, key=lambda layer: -scores[layer])
        best[tap] = ranked[0]
        runners_up.append(ranked[1])
    if best == list(ids):
        return []
    return [best, *(_moved(best, tap, layer) for tap, layer in enumerate(runners_up))]


def _moved(ids: list[int], tap: int, layer: int) -> list[int]:
    return [*ids[:tap], layer, *ids[tap + 1 :]]
