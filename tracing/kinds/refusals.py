"""Refusing a file of the wrong kind: saying what it is, and which job takes it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dflash2.advice import Advice, Use
from dflash2.errors import UserError
from tracing.kinds.contents import Contents, Kind, contents_of
from tracing.mentions import (
    RECORD_FILE,
    REPLAY_LOG,
    REPLAY_TRACE,
    SHOW_COUNTERS,
    SHOW_SPEEDS,
    SHOW_TRACES,
)

# Each follows a file's name. The first that fits is said.
_WHAT_IT_IS = {
    Kind.TRACES: "is a trace",
    Kind.BENCHMARK: "holds a benchmark's results",
    Kind.MODEL: "is a model's folder",
    Kind.SERVER_OUTPUT: "is a log or other output of a server",
    Kind.ANSWERS | Kind.COUNTERS: "holds requests with their logged answers and counters",
    Kind.ANSWERS: "holds requests with their logged answers",
    Kind.PROMPTS: "holds prompts",
    Kind.COUNTERS: "holds an engine's counters",
    Kind.SPEEDS: "holds a server's speeds",
}
# Each follows "not".
_WANTED = {
    Kind.TRACES: "a trace",
    Kind.COUNTERS: "an engine's counters",
    Kind.PROMPTS: "prompts",
    Kind.ANSWERS: "requests with their answers",
}
_NO_COUNTERS = (
    " No counters of speculative decoding were found in it. An engine prints those only with a "
    "drafter, once it has answered requests."
)
_IF_PROMPTS = " If its lines are meant as prompts, save them as a column named prompt."


@contextmanager
def wanting(wanted: Kind, paths: Iterable[Path]) -> Iterator[None]:
    """Round the reading of some files. If that fails and one is of another kind, say so instead."""
    try:
        yield
    except UserError as error:
        for path in paths:
            if message := _refusal(path, wanted, error.message):
                raise UserError(message) from None
        raise


def what_it_is(kinds: Kind) -> str | None:
    """Words for a file of these kinds, to follow its name; None if it is of no known kind."""
    return next((words for kind, words in _WHAT_IT_IS.items() if kind in kinds), None)


def why_nothing_opens(contents: Contents) -> str:
    """The refusal of a file in which no job finds anything."""
    if contents.counters_problem:
        return contents.counters_problem
    name = contents.path.name
    if Kind.SERVER_OUTPUT in contents.kinds:
        return f"{name} {what_it_is(contents.kinds)}." + _NO_COUNTERS + _IF_PROMPTS
    nothing = f"{name} holds no trace, benchmark or counters, and cannot be read as prompts. "
    return nothing + contents.prompts_problem


def _refusal(path: Path, wanted: Kind, problem: str) -> str | None:
    """What to say of a path, given that reading met this problem; None to let the problem stand."""
    contents = contents_of(path)
    name = str(contents.path) if path.is_dir() else path.name
    if wanted in contents.kinds:
        if contents.path != path and wanted != Kind.COUNTERS:
            return f"{path} is a folder. Give the file in it, {contents.path}."
        return None
    if wanted == Kind.ANSWERS and Kind.PROMPTS in contents.kinds:
        return None  # the reader of prompts has said best what they lack
    if wanted == Kind.COUNTERS and (contents.counters or contents.counters_problem):
        return None
    only_responses = contents.kinds in (Kind.COUNTERS, Kind.SPEEDS)
    if wanted in (Kind.PROMPTS, Kind.ANSWERS) and only_responses:
        # Their requests may be there, in a shape that the problem names.
        return problem + f" It {_described(contents)}." + _offers(contents, wanted)
    if contents.kinds:
        return f"{name} {_described(contents)}, not {_WANTED[wanted]}." + _offers(contents, wanted)
    surely_no_counters = path.is_file() and not contents.counters_problem
    if wanted == Kind.TRACES and surely_no_counters and problem.startswith(path.name):
        return problem + " Nor does it hold an engine's speculative-decoding counters."
    return None


def _described(contents: Contents) -> str | None:
    """As `what_it_is`, with all that was found out."""
    if Kind.TRACES in contents.kinds and contents.path.is_dir():
        return "holds traces"
    if contents.counters and Kind.PROMPTS not in contents.kinds:
        return f"holds {contents.counters.engine}'s {contents.counters.form}"
    if contents.is_plain_text:
        return "is plain text"
    return what_it_is(contents.kinds)


def _offers(contents: Contents, wanted: Kind) -> Advice:
    """A sentence for each thing that can be done with a file."""
    kinds = contents.kinds
    offers = Advice()
    if Kind.TRACES in kinds:
        offers += Advice(" To see the figures, use ", SHOW_TRACES, ".")
        if wanted == Kind.ANSWERS:
            offers += Advice(" To draft again on a trace's text, use ", REPLAY_TRACE, ".")
    if Kind.BENCHMARK in kinds:
        offers += " To see them, choose the file with Open in the app."
    if Kind.MODEL in kinds:
        offers += Advice(" To run it, name it with ", Use("target"), " or ", Use("drafter"), ".")
    if Kind.COUNTERS in kinds:
        offers += Advice(" To see its counters, use ", SHOW_COUNTERS, ".")
    elif Kind.SPEEDS in kinds:
        offers += Advice(" It counts no drafts. To see its speeds, use ", SHOW_SPEEDS, ".")
    elif Kind.SERVER_OUTPUT in kinds:
        offers += " " + contents.counters_problem if contents.counters_problem else _NO_COUNTERS
    elif Kind.ANSWERS in kinds and not contents.counters_problem:
        offers += " No counters of speculative decoding are logged with them."
    if Kind.SERVER_OUTPUT in kinds and wanted == Kind.PROMPTS:
        offers += _IF_PROMPTS
    if Kind.ANSWERS in kinds:
        offers += Advice(" To run the drafter along those answers, use ", REPLAY_LOG, ".")
    elif Kind.PROMPTS in kinds:
        prompts = "each of its lines" if contents.is_plain_text else "them"
        offers += Advice(f" To have the model answer {prompts}, use ", RECORD_FILE, ".")
    return offers
