"""The one way to the bundled files: inside the package in a wheel, beside it in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]


def asset(*parts: str) -> Path:
    packed = _PACKAGE / "_assets"
    return (packed if packed.is_dir() else _PACKAGE.parent / "assets").joinpath(*parts)
