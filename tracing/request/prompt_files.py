"""Files of prompts or of logged requests: text, CSV, TSV, JSON, JSON Lines, Parquet and Excel."""

import io
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from dflash2.advice import Advice
from dflash2.errors import UserError, first_line, listed
from tracing.format import disk
from tracing.format.trace import Message
from tracing.mentions import RECORD_FILE, REPLAY_LOG
from tracing.request.entries import entry_request
from tracing.request.json_files import Entries, json_entries, numbered_lines
from tracing.request.request import LoggedAnswer, NoRequest, Request
from tracing.request.spreadsheets import delimited_entries, workbook_entries

MAX_BYTES = 128 << 20
MAX_PROMPTS = 200_000
_LINES_A_PROMPT = 20  # a file may have this many lines for each of `MAX_PROMPTS`
_TAGS_NAMED = 12  # in the notice that lists them
_ZIP_SIGNATURE = b"PK\x03\x04"  # an Excel workbook is a zip archive
_PARQUET_SIGNATURE = b"PAR1"
_JSON_OPENING = re.compile(r'\s*(\{\s*"|\[\s*["{])')
_TABBED_HEADER = re.compile(r"^(.*\t)?(prompt|question)\t|\t(prompt|question)$", re.I | re.M)
_HEADER_REACH = 4000  # the characters of a text in which that header is sought
Tell = Callable[[str], object]  # shows a notice to whoever asked


@dataclass(frozen=True)
class PromptFile:
    """The requests that a file holds."""

    name: str
    requests: list[Request]  # in order, repeats included
    notices: list[str]  # about the file as a whole

    def to_run(self, tell: Tell) -> list[Request]:
        """The requests for the model to answer. The file's notices go to `tell`."""
        for notice in self.notices:
            tell(notice)
        if count := sum(request.logged is not None for request in self.requests):
            tell(
                Advice(
                    f"Logged answers are left out, and the model writes its own: {count:,} of "
                    f"{len(self.requests):,} requests have request. ",
                    REPLAY_LOG,
                    " traces those.",
                )
            )
        return self.requests

    def answered(self) -> list[Request]:
        """A request for each logged answer. With none at all, the reference answers stand in."""
        turns = [turn for request in self.requests for turn in request.answered_turns()]
        if not turns:
            turns = [_with_reference_logged(request) for request in self.requests]
        return [turn for turn in turns if _has_answer(turn)]

    def to_replay(self, tell: Tell) -> list[Request]:
        """The requests that have an answer to replay. The file's notices go to `tell`."""
        answered = self.answered()
        if not answered:
            raise UserError(
                Advice(
                    f"{self.name} holds no logged answers. Each request needs its response, or a "
                    "chat its assistant turns. To have the model write answers, use ",
                    RECORD_FILE,
                    ".",
                )
            )
        for notice in self.notices:
            tell(notice)
        if not any(request.answered_turns() for request in self.requests):
            tell("No request has a response, so the field answer is replayed in its place.")
        elif unanswered := sum(map(_is_unanswered, self.requests)):
            tell(
                f"Skipped {unanswered:,} of {len(self.requests):,} requests, which have no logged "
                "answer."
            )
        return answered


def read_prompts(path: str | Path, tell: Tell = lambda notice: None) -> list[Request]:
    """The requests to run."""
    return open_prompts(path).to_run(tell)


def open_prompts(path: str | Path) -> PromptFile:
    """Read a file of prompts or of logged requests, in any of the formats."""
    path = Path(path)
    return parse_prompts(disk.read_limited(path, MAX_BYTES), path.name)


def parse_prompts(data: bytes, name: str) -> PromptFile:
    """The requests in a file's bytes. An entry that holds none is skipped, with a notice."""
    notices: list[str] = []
    entries = _entries(data, name, notices)
    if entries is None:
        raise UserError(
            f"{name} has no column named prompt or question. "
            "Add that header, or save one prompt a line as .txt."
        )
    if len(entries) > MAX_PROMPTS:
        raise UserError(f"{name} has more than {MAX_PROMPTS:,} prompts. Split it.")
    requests = []
    skipped = []
    for where, entry in entries:
        try:
            requests.append(entry_request(entry))
        except NoRequest as problem:
            skipped.append((where, str(problem)))
    if not requests:
        message = f"{name} holds no prompts."
        if skipped:
            where, reason = skipped[0]
            message += f" {where} of {name} {reason}."
        raise UserError(message)
    if skipped:
        notices.append(_skipped_notice(skipped, len(entries)))
    if tags := dict.fromkeys(tag for request in requests for tag in request.tags):
        notices.append(f"Kept as tags, which the model does not see: {listed(tags, _TAGS_NAMED)}.")
    return PromptFile(name, requests, notices)


def _with_reference_logged(request: Request) -> Request:
    """The request, with its reference answer in the place of a logged one."""
    reference = Message(role="assistant", content=request.answer or "")
    return replace(request, logged=LoggedAnswer(reference))


def _is_unanswered(request: Request) -> bool:
    return not any(map(_has_answer, request.answered_turns()))


def _has_answer(request: Request) -> bool:
    if request.logged is None:
        return False
    answer = request.logged.message
    return bool(
        answer.content or answer.tool_calls or answer.reasoning_content or request.logged.token_ids
    )


def _skipped_notice(skipped: list[tuple[str, str]], total: int) -> str:
    """The notice of the skipped entries: each reason, commonest first, and its first place."""
    first_places: dict[str, str] = {}
    for where, reason in skipped:
        first_places.setdefault(reason, where)
    sentences = [f"Skipped {len(skipped):,} of {total:,} entries, which hold no request"]
    for reason, count in Counter(reason for _, reason in skipped).most_common():
        sentence = f"{first_places[reason]} {reason}"
        if count > 1:
            sentence += f" (and {count - 1:,} more like it)"
        sentences.append(sentence)
    return ". ".join(sentences) + "."


def _entries(data: bytes, name: str, notices: list[str]) -> Entries | None:
    """A file's entries, by its format; None for a table that has no prompt column."""
    ending = Path(name.lower().removesuffix(".gz")).suffix
    if ending in (".yaml", ".yml"):
        raise UserError(
            f"{name} is YAML, which is not read. Save it as JSON, or one prompt a line."
        )
    if ending in (".xls", ".ods"):
        raise UserError(f"{name} is in a spreadsheet format that is not read. Save it as .xlsx.")
    if ending == ".parquet" or data[:4] == data[-4:] == _PARQUET_SIGNATURE:
        return _parquet_entries(data, name)
    if data.startswith(_ZIP_SIGNATURE):
        return workbook_entries(data, name, MAX_BYTES, notices)
    text = _plain_text(data, name, notices)
    if not text.strip():
        return []
    if ending in (".json", ".jsonl", ".ndjson") or _JSON_OPENING.match(text):
        return json_entries(text, name, lines=ending in (".jsonl", ".ndjson"))
    if ending in (".csv", ".tsv", ".tab"):
        delimiters = ",;\t|" if ending == ".csv" else "\t,;|"  # the likeliest first
        return delimited_entries(text, name, delimiters, notices)
    # Excel's "Unicode Text" and "Text (Tab delimited)" are tables that end in .txt.
    if _TABBED_HEADER.search(text[:_HEADER_REACH]):
        return delimited_entries(text, name, "\t", notices)
    return [(f"Line {number}", line.strip()) for number, line in numbered_lines(text)]


def _plain_text(data: bytes, name: str, notices: list[str]) -> str:
    """A file's text, with one kind of line ending. Binary data and rich text are refused."""
    text, encoding_notices = disk.decode(data, name)
    notices += encoding_notices
    text = re.sub(r"\r\r?\n?", "\n", text).rstrip("\x1a")  # DOS marks a file's end so
    if "\0" in text or text.startswith("{\\rtf"):
        raise UserError(f"{name} holds binary data or rich text. Save it as plain UTF-8 text.")
    most_lines = _LINES_A_PROMPT * MAX_PROMPTS
    if text.count("\n") > most_lines:
        raise UserError(f"{name} has more than {most_lines:,} lines. Split it.")
    return text


def _parquet_entries(data: bytes, name: str) -> Entries:
    import pyarrow as pa
    import pyarrow.parquet as pq

    entries: Entries = []
    size = 0
    try:
        for batch in pq.ParquetFile(io.BytesIO(data)).iter_batches(batch_size=256):
            size += batch.nbytes
            if size > MAX_BYTES or len(entries) > MAX_PROMPTS:
                raise UserError(
                    f"{name} has more than {MAX_PROMPTS:,} rows or {MAX_BYTES >> 20} MiB. Split it."
                )
            for row in batch.to_pylist():
                entries.append((f"Row {len(entries) + 1}", _without_nulls(row)))
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{name} cannot be read as Parquet: {first_line(error)}.") from None
    return entries


def _without_nulls(value: object) -> object:
    """A value without its null fields, at any depth.

    Parquet gives each object the keys of all the others, as nulls.
    """
    if isinstance(value, dict):
        return {key: _without_nulls(inner) for key, inner in value.items() if inner is not None}
    if isinstance(value, list):
        return list(map(_without_nulls, value))
    return value
