"""The one way to the bundled files: inside the package in a wheel, beside it in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]


def asset(*parts: str) -> Path:
    """The path of a bundled file, from the parts of its path under `assets/`."""
    in_wheel = _PACKAGE / "_assets"
    root = in_wheel if in_wheel.is_dir() else _PACKAGE.parent / "assets"
    return root.joinpath(*parts)
