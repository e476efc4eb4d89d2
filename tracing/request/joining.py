"""Several prompt files as one, within the limits of one."""

from collections.abc import Sequence

from tracing.request.budget import Budget
from tracing.request.prompt_files import PromptFile


def check_together(files: Sequence[PromptFile]) -> None:
    """Refuse some files if together they are over the limits of one."""
    budget = Budget(f"{files[-1].name}, with the files before it,")
    budget.check_prompts(sum(len(file.requests) for file in files))
    budget.spend(sum(file.size for file in files), "all that they hold")


def joined(files: Sequence[PromptFile]) -> PromptFile:
    """One file with the requests of all these, in order. Each notice names its own file."""
    first, *others = files
    return PromptFile(
        name=f"{first.name} and {len(others)} more",
        requests=[request for file in files for request in file.requests],
        notices=[f"{file.name}: " + notice for file in files for notice in file.notices],
        size=sum(file.size for file in files),
    )
