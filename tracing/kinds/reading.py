"""Reading the requests of a file that a user names, which may be of any kind."""

from pathlib import Path

from dflash2.errors import UserError
from tracing.format.files import declared_format
from tracing.kinds.contents import Kind, contents_of, may_be_server_output
from tracing.kinds.refusals import wanting
from tracing.request.prompt_files import PromptFile, Tell, open_prompts
from tracing.request.request import Request


def read_prompts(path: str | Path, tell: Tell = lambda notice: None) -> list[Request]:
    """The requests to run. The file's notices go to `tell`."""
    return read_prompt_file(Path(path)).to_run(tell)


def read_answers(path: str | Path, tell: Tell = lambda notice: None) -> list[Request]:
    """The requests that have an answer to replay. The file's notices go to `tell`."""
    return read_prompt_file(Path(path), Kind.ANSWERS).to_replay(tell)


def read_prompt_file(path: Path, wanted: Kind = Kind.PROMPTS) -> PromptFile:
    """All that a file of requests holds. A file that only reads like one is refused."""
    with wanting(wanted, [path]):
        if declared_format(path) or _is_server_output(path):
            raise UserError(f"{path.name} holds no prompts.")
        return open_prompts(path)


def _is_server_output(path: Path) -> bool:
    return may_be_server_output(path) and Kind.SERVER_OUTPUT in contents_of(path).kinds
