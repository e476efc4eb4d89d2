"""The viewer's scripts and styles, joined for a page."""

import json
from functools import cache
from importlib import resources
from pathlib import Path

from tracing.bundled.assets import asset
from tracing.figures.palette import CAUSE_COLOURS, COLOURS

_SCRIPTS = (
    *("dom", "lattice", "board", "detail", "timeline", "player", "keys", "exercises"),
    *("viewer", "report", "tour", "standalone", "app"),
)


def _read(name: str) -> str:
    return asset("viewer", name).read_text(encoding="utf-8")


def plotly_file() -> Path:
    return Path(str(resources.files("plotly") / "package_data" / "plotly.min.js"))


@cache
def script() -> str:
    """The files share one scope, and only `window.Lens` leaves it."""
    return "\n".join(
        [
            'window.Lens ??= (() => { "use strict";',
            f"const COLOURS = {json.dumps(COLOURS)};",
            f"const CAUSE_COLOURS = {json.dumps(CAUSE_COLOURS)};",
            *(_read(f"{name}.js") for name in _SCRIPTS),
            "return { App, standalone, latticeFigure }; })();",
        ]
    )


@cache
def styles() -> str:
    variables = " ".join(f"--lens-{name}: {colour};" for name, colour in COLOURS.items())
    return f":root {{ {variables} }}\n" + "\n".join(
        _read(f"{name}.css") for name in ("viewer", "report", "app")
    )
