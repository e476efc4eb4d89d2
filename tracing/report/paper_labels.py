"""Labels for the points of a chart on paper, each in the nearest place that covers nothing.

A saved chart has one size, so they are placed here, and the page and Python share their places.
Lengths are in pixels from the plot's top left corner.
"""

import html
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tracing.report.palette import COLOURS

_Pixels = NDArray[np.float64]  # its last axis is x and y
_FONT_SIZE = 12
_CHARACTER_WIDTH = 6.6  # rather more than the mean in Helvetica
_LABEL_HEIGHT = 17
_MARK_SIZE = 14
_GRID = 6  # between the places that are tried
_DOTS_A_LINE = 24  # which stand for it, in looking for what it crosses
_DETOUR = 50  # how much further a label goes, to keep off a line or to keep its own off a label
_CENTRING = 0.15  # the share of the way to a label's middle that counts, so that it lines up
_HEIGHT_A_LABEL = 16  # the plot is at least this high for each, so that there is room for all


def with_labels(
    paper: dict[str, Any],
    labels: Sequence[dict[str, Any]],
    joined: Sequence[tuple[int, int]],
    low: NDArray[np.floating],
    high: NDArray[np.floating],
) -> dict[str, Any]:
    """A paper layout with an annotation for each label, which has an `x`, a `y` and a `text`.

    `joined` has the pairs of labels whose points a line joins. `low` and `high` are the plot's
    lower left and upper right corners, in the units of the labels.
    """
    margin = paper["margin"]
    round_plot = margin["t"] + margin["b"]
    height = max(paper["height"] - round_plot, _HEIGHT_A_LABEL * len(labels))
    plot = np.array([paper["width"] - margin["l"] - margin["r"], height])
    shares = (np.array([(label["x"], label["y"]) for label in labels]) - low) / (high - low)
    shares[:, 1] = 1 - shares[:, 1]
    points = shares * plot
    sizes = np.array([_size_of(label["text"]) for label in labels])
    lines = [_dots(points[first], points[second]) for first, second in joined]
    offsets = (_places(points, sizes, lines, plot) - points).round(1).tolist()
    annotations = [
        _annotation(label, offset) for label, offset in zip(labels, offsets, strict=True)
    ]
    return paper | {"annotations": annotations, "height": height + round_plot}


def _size_of(text: str) -> tuple[float, float]:
    return _CHARACTER_WIDTH * (len(html.unescape(text)) + 1), _LABEL_HEIGHT


def _dots(start: _Pixels, end: _Pixels) -> _Pixels:
    return np.linspace(start, end, _DOTS_A_LINE)


def _places(points: _Pixels, sizes: _Pixels, lines: list[_Pixels], plot: _Pixels) -> _Pixels:
    """The middle of each point's label."""
    grid = np.mgrid[0 : plot[0] : _GRID, 0 : plot[1] : _GRID].reshape(2, -1).T
    middles = points.copy()  # of what is covered: the marks, and then each label
    extents = np.full_like(points, _MARK_SIZE)
    line_dots = np.concatenate([points, *lines])
    for point, size in zip(points, sizes, strict=True):
        is_inside = ((grid >= size / 2) & (grid <= plot - size / 2)).all(-1)
        is_free = ~_overlaps(grid, size, middles, extents)
        free = grid[is_inside & is_free]
        if not len(free):  # the label is wider than any gap
            free = grid
        ways = _gaps(point, free, size) + _CENTRING * np.linalg.norm(free - point, axis=-1)
        is_near = ways <= ways.min() + 2 * _DETOUR
        near = free[is_near]
        leaders = _dots(point, near).reshape(-1, 2)
        crossings = _overlaps(leaders, np.zeros(2), middles[len(points) :], extents[len(points) :])
        crosses_a_label = crossings.reshape(_DOTS_A_LINE, -1).any(0)
        is_on_a_line = _overlaps(near, size, line_dots, np.zeros_like(line_dots))
        place = near[np.argmin(ways[is_near] + _DETOUR * crosses_a_label + _DETOUR * is_on_a_line)]
        middles = np.vstack([middles, place])
        extents = np.vstack([extents, size])
        line_dots = np.concatenate([line_dots, _dots(point, place)])
    return middles[len(points) :]


def _overlaps(
    places: _Pixels, size: _Pixels, middles: _Pixels, extents: _Pixels
) -> NDArray[np.bool_]:
    """For a box of this size at each place, whether it overlaps any of some other boxes."""
    reach = (size + extents) / 2
    across = np.abs(places[:, None, 0] - middles[:, 0]) < reach[:, 0]
    down = np.abs(places[:, None, 1] - middles[:, 1]) < reach[:, 1]
    return np.asarray((across & down).any(-1))


def _gaps(point: _Pixels, places: _Pixels, size: _Pixels) -> NDArray[np.float64]:
    """How far a point is from the nearest edge of a box at each place."""
    return np.asarray(np.linalg.norm(np.maximum(0, np.abs(places - point) - size / 2), axis=-1))


def _annotation(label: dict[str, Any], offset: list[float]) -> dict[str, Any]:
    return {
        "x": label["x"],
        "y": label["y"],
        "text": label["text"],
        "ax": offset[0],
        "ay": offset[1],
        "arrowhead": 0,
        "arrowwidth": 0.8,
        "arrowcolor": COLOURS["grey"],
        "standoff": 5,
        "borderpad": 0,
        "font": {"size": _FONT_SIZE},
    }
