"""What a page or a picture is to hold, where there is a choice."""

from dataclasses import dataclass
from typing import Literal, get_args

from dflash2.advice import Advice, Use
from dflash2.english import quoted
from dflash2.errors import UserError

Probabilities = Literal["drafter", "target"]

PAGE_ENDINGS = (".html", ".htm")
PICTURE_ENDINGS = (".svg", ".png")


@dataclass(frozen=True)
class ExportContents:
    """A page's charts, and what a picture has besides its lattice."""

    charts: bool = True
    legend: bool = False
    context: bool = False
    probabilities: Probabilities | None = None

    def check(self, ending: str) -> None:
        """Refuse a choice that a file with this ending cannot honour."""
        if self.probabilities not in (None, *get_args(Probabilities)):
            given = quoted(str(self.probabilities))
            raise UserError(
                Advice(Use("probabilities"), f" must be drafter or target, not {given}.")
            )
        if not self.charts and ending not in PAGE_ENDINGS:
            raise UserError("Only a page has charts to leave out, so the name must end in .html.")
        for name in ("legend", "context", "probabilities"):
            if getattr(self, name) and ending not in PICTURE_ENDINGS:
                raise UserError(
                    Advice(Use(name), " is for a picture, so the name must end in .svg or .png.")
                )
