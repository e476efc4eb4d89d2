"""Placing a scatter chart's labels so that they cover neither each other nor a point."""

import math
from collections.abc import Sequence

Point = tuple[float, float]  # in pixels, with y downwards
Box = tuple[float, float, float, float]  # centre, and half of its width and height
_LETTER, _LINE, _MARK = 6.4, 13, 6
_DIRECTIONS = (90, 270, 0, 180, 135, 315, 45, 225)  # in degrees, best first


def offsets(points: Sequence[Point], texts: Sequence[str], size: Point) -> list[Point]:
    """From each point to its label's centre: the nearest free place within the plot."""
    taken: list[Box] = [(x, y, _MARK, _MARK) for x, y in points]
    found: list[Point] = []

    def crosses(x: float, y: float, move: Point) -> bool:
        """Whether the line to a label would run through another."""
        line = [(x + move[0] * share, y + move[1] * share, 0, 0) for share in (0.25, 0.5)]
        return not all(_is_free(spot, taken[len(points) :], size) for spot in line)

    for (x, y), text in zip(points, texts, strict=True):
        half = (len(text) * _LETTER / 2, _LINE / 2)
        places = [
            (math.cos(angle) * (gap + half[0]), -math.sin(angle) * (gap + half[1]))
            for gap in (7, 16, 28, 42, 58)
            for angle in map(math.radians, _DIRECTIONS)
        ]
        free = [p for p in places if _is_free((x + p[0], y + p[1], *half), taken, size)] or places
        found.append(next((p for p in free if not crosses(x, y, p)), free[0]))
        taken.append((x + found[-1][0], y + found[-1][1], *half))
    return found


def _is_free(box: Box, taken: Sequence[Box], size: Point) -> bool:
    x, y, across, down = box
    inside = across <= x <= size[0] - across and down <= y <= size[1] - down
    return inside and all(
        abs(x - a) >= across + w or abs(y - b) >= down + h for a, b, w, h in taken
    )
