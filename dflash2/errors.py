"""The one exception that means "the input is wrong", as opposed to "the program is wrong"."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from dflash2.advice import Advice, Use

if TYPE_CHECKING:
    from pydantic import ValidationError

_LONGEST_KEY = 40  # characters
_LONGEST_LINE = 300


class UserError(ValueError):
    """A mistake the user can mend. The message names the cause and the remedy."""

    @property
    def message(self) -> str:
        """The message as it was given. Unlike `str(error)`, an `Advice` keeps its mentions."""
        if len(self.args) == 1 and isinstance(self.args[0], str):
            return self.args[0]
        return str(self)


class BadOption(UserError):
    """A fault in what one option names, such as a folder. The message begins with the option."""

    def __init__(self, option: str, problem: str) -> None:
        super().__init__(Advice(Use(option), ": ", problem))
        self.option = option
        self.problem = problem


@contextmanager
def blaming(option: str) -> Iterator[None]:
    """Lay any refusal within the block to this option, unless it is laid to another already."""
    try:
        yield
    except BadOption:
        raise
    except UserError as error:
        raise BadOption(option, error.message) from None


class Misfit(UserError):
    """A drafter whose shapes are not those of the target that it was given."""

    def __init__(self, difference: str) -> None:
        super().__init__(
            Advice(
                f"The drafter does not fit the target: {difference}. Give ",
                Use("drafter"),
                " one that was trained for this target, or none.",
            )
        )
        self.difference = difference


class DoesNotFit(UserError):
    """Models that are too large for the free memory."""

    def __init__(self, message: str, need: str, changes: dict[str, str]) -> None:
        super().__init__(message)
        self.need = need  # the figures, worded to follow "The models"
        self.changes = changes  # options under which they would fit; empty if there are none


def explain(error: "ValidationError") -> str:
    """The first fault of a failed validation, on one line."""
    fault = error.errors(include_url=False, include_input=False)[0]
    place = ".".join(str(key)[:_LONGEST_KEY] for key in fault["loc"])
    message = fault["msg"].removeprefix("Value error, ").removesuffix(".")
    return f"{place}: {message[0].lower()}{message[1:]}" if place else message


def first_line(error: BaseException) -> str:
    """A library's message cut to what fits in one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0][:_LONGEST_LINE].rstrip(".: ") if lines else type(error).__name__


def listed(names: Iterable[str], most: int = 4) -> str:
    """The first few names in order, and a count of the rest."""
    ordered = sorted(names)
    text = ", ".join(ordered[:most])
    if len(ordered) > most:
        text += f" and {len(ordered) - most:,} more"
    return text
