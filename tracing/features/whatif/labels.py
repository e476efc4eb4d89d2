"""Placing a scatter chart's labels so that they cover neither each other nor a point."""

import math
from collections.abc import Sequence
from typing import NamedTuple

Point = tuple[float, float]  # in pixels, with y downwards

_LETTER_WIDTH = 6.4
_LINE_HEIGHT = 13
_MARK_RADIUS = 6
_GAPS = (7, 16, 28, 42, 58)  # between a point and its label, best first
_DIRECTIONS = (90, 270, 0, 180, 135, 315, 45, 225)  # in degrees, best first


class _Box(NamedTuple):
    """A rectangle, by its centre."""

    x: float
    y: float
    half_width: float = 0
    half_height: float = 0

    def is_inside(self, size: Point) -> bool:
        width, height = size
        return (
            self.half_width <= self.x <= width - self.half_width
            and self.half_height <= self.y <= height - self.half_height
        )

    def is_clear_of(self, box: "_Box") -> bool:
        return (
            abs(self.x - box.x) >= self.half_width + box.half_width
            or abs(self.y - box.y) >= self.half_height + box.half_height
        )


def label_offsets(points: Sequence[Point], texts: Sequence[str], size: Point) -> list[Point]:
    """The move from each point to its label's centre: the nearest free place within the plot."""
    marks = [_Box(x, y, _MARK_RADIUS, _MARK_RADIUS) for x, y in points]
    labels: list[_Box] = []
    chosen: list[Point] = []
    for (x, y), text in zip(points, texts, strict=True):
        half_width = len(text) * _LETTER_WIDTH / 2
        half_height = _LINE_HEIGHT / 2
        boxes = {
            (across, down): _Box(x + across, y + down, half_width, half_height)
            for across, down in _moves(half_width, half_height)
        }
        taken = marks + labels
        free = [move for move, box in boxes.items() if _is_free(box, taken, size)] or list(boxes)
        best = next((move for move in free if _line_is_free((x, y), move, labels, size)), free[0])
        chosen.append(best)
        labels.append(boxes[best])
    return chosen


def _moves(half_width: float, half_height: float) -> list[Point]:
    """The moves to try for a label of this size, best first."""
    moves = []
    for gap in _GAPS:
        for angle in map(math.radians, _DIRECTIONS):
            across = math.cos(angle) * (gap + half_width)
            down = -math.sin(angle) * (gap + half_height)
            moves.append((across, down))
    return moves


def _line_is_free(point: Point, move: Point, labels: Sequence[_Box], size: Point) -> bool:
    """Whether the line from a point to its label runs through no other label."""
    x, y = point
    across, down = move
    spots = [_Box(x + across * share, y + down * share) for share in (0.25, 0.5)]
    return all(_is_free(spot, labels, size) for spot in spots)


def _is_free(box: _Box, taken: Sequence[_Box], size: Point) -> bool:
    return box.is_inside(size) and all(map(box.is_clear_of, taken))
