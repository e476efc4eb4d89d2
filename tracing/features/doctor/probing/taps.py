"""Finding the target layers that a drafter was trained on, when its config names others."""

from collections.abc import Callable, Sequence


def sweep(
    ids: Sequence[int], layers: Sequence[int], score: Callable[[list[int]], float], margin: float
) -> list[list[int]]:
    """Moves each tap in turn to the layer that scores best, if that gains `margin`.

    Gives the ids that it ends with, or nothing if none moved. Neighbouring layers hold much the
    same features, so after those come their rivals: the same ids with one tap at its runner-up."""
    best, runners_up = list(ids), []
    for tap, own in enumerate(ids):
        scores = {layer: score(_moved(best, tap, layer)) for layer in {own, *layers}}
        scores[own] += margin
        best[tap], runner_up = sorted(scores, key=lambda layer: -scores[layer])[:2]
        runners_up.append(runner_up)
    if best == list(ids):
        return []
    return [best, *(_moved(best, tap, layer) for tap, layer in enumerate(runners_up))]


def _moved(ids: list[int], tap: int, layer: int) -> list[int]:
    return [*ids[:tap], layer, *ids[tap + 1 :]]
