"""How a result with many fields shows in a notebook."""

from typing import Any


def one_field_a_line(result: object, printer: Any, cycle: bool) -> None:
    """A dataclass's `_repr_pretty_`. If it were inherited, IPython would prefer the `repr`."""
    lines = [f"    {name}={value!r},\n" for name, value in vars(result).items()]
    printer.text(f"{type(result).__name__}(\n{''.join(lines)})")
