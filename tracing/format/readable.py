"""How a result with many fields shows in a notebook."""

from typing import Any


class Readable:
    """A dataclass that IPython shows with one field a line. Its `repr` stays as it is."""

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        lines = [f"    {name}={value!r},\n" for name, value in vars(self).items()]
        printer.text(f"{type(self).__name__}(\n{''.join(lines)})")
