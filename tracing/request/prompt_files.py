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
from tracing.mentions import (
    RECORD_FILE,
    REPLAY_LOG,
)
from tracing.request.entries import entry_request
from tracing.request.json_files import Entries, json_entries, numbered_lines
from tracing.request.request import LoggedAnswer, NoRequest, Request
from tracing.request.spreadsheets import delimited_entries, workbook_entries

MAX_BYTES, MAX_PROMPTS = 128 << 20, 200_000
Tell = Callable[[str], object]  # shows a notice to whoever asked


@dataclass(frozen=True)
class PromptFile:
    name: str
    requests: list[Request]  # in order, repeats included
    notices: list[str]  # about the file as a whole

    def to_run(self, tell: Tell) -> list[Request]:
        for notice in self.notices:
            tell(notice)
        if count := sum(one.logged is not None for one in self.requests):
            tell(
                Advice(
                    f"Logged answers are left out, and the model writes its own: {count:,} of "
                    f"{len(self.requests):,} requests have one. ",
                    REPLAY_LOG,
                    " traces those.",
                )
            )
        return self.requests

    def answered(self) -> list[Request]:
        """A request for each logged answer. With none at all, the reference answers stand in."""
        turns = [turn for request in self.requests for turn in request.answered_turns()]
        return [turn for turn in turns or map(_as_logged, self.requests) if _has_answer(turn)]

    def to_replay(self, tell: Tell) -> list[Request]:
        if not (answered := self.answered()):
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
        elif bare := sum(not any(map(_has_answer, x.answered_turns())) for x in self.requests):
            tell(
                f"Skipped {bare:,} of {len(self.requests):,} requests, which have no logged answer."
            )
        return answered


def read_prompts(path: str | Path, tell: Tell = lambda notice: None) -> list[Request]:
    """The requests to run."""
    return open_prompts(path).to_run(tell)


def open_prompts(path: str | Path) -> PromptFile:
    path = Path(path)
    return parse_prompts(disk.read_limited(path, MAX_BYTES), path.name)


def parse_prompts(data: bytes, name: str) -> PromptFile:
    notices: list[str] = []
    entries = _entries(data, name, notices)
    if entries is None:
        raise UserError(
            f"{name} has no column named prompt or question. "
            "Add that header, or save one prompt a line as .txt."
        )
    if len(entries) > MAX_PROMPTS:
        raise UserError(f"{name} has more than {MAX_PROMPTS:,} prompts. Split it.")
    requests, skipped = [], []
    for where, entry in entries:
        try:
            requests.append(entry_request(entry))
        except NoRequest as problem:
            skipped.append((where, str(problem)))
    if not requests:
        first = [f" {where} of {name} {problem}." for where, problem in skipped[:1]]
        raise UserError(f"{name} holds no prompts.{''.join(first)}")
    notices += [_skipped(skipped, len(entries))] if skipped else []
    if tags := dict.fromkeys(tag for request in requests for tag in request.tags):
        notices.append(f"Kept as tags, which the model does not see: {listed(tags, 12)}.")
    return PromptFile(name, requests, notices)


def _as_logged(request: Request) -> Request:
    return replace(
        request, logged=LoggedAnswer(Message(role="assistant", content=request.answer or ""))
    )


def _has_answer(request: Request) -> bool:
    if request.logged is None:
        return False
    said = request.logged.message
    return bool(
        said.content or said.tool_calls or said.reasoning_content or request.logged.token_ids
    )


def _skipped(skipped: list[tuple[str, str]], total: int) -> str:
    counts, first = Counter(why for _, why in skipped), {why: at for at, why in reversed(skipped)}
    reasons = [
        f"{first[why]} {why}" + f" (and {count - 1:,} more like it)" * (count > 1)
        for why, count in counts.most_common()
    ]
    count = f"Skipped {len(skipped):,} of {total:,} entries, which hold no request"
    return ". ".join([count, *reasons]) + "."


def _entries(data: bytes, name: str, notices: list[str]) -> Entries | None:
    ending = Path(name.lower().removesuffix(".gz")).suffix
    if ending in (".yaml", ".yml"):
        raise UserError(
            f"{name} is YAML, which is not read. Save it as JSON, or one prompt a line."
        )
    if ending in (".xls", ".ods"):
        raise UserError(f"{name} is in a spreadsheet format that is not read. Save it as .xlsx.")
    if ending == ".parquet" or data[:4] == data[-4:] == b"PAR1":
        return _parquet_entries(data, name)
    if data.startswith(b"PK\x03\x04"):
        return workbook_entries(data, name, MAX_BYTES, notices)
    text, notices[:] = disk.decode(data, name)
    text = re.sub(r"\r\r?\n?", "\n", text).rstrip("\x1a")
    if "\0" in text or text.startswith("{\\rtf"):
        raise UserError(f"{name} holds binary data or rich text. Save it as plain UTF-8 text.")
    if text.count("\n") > 20 * MAX_PROMPTS:
        raise UserError(f"{name} has more than {20 * MAX_PROMPTS:,} lines. Split it.")
    if not text.strip():
        return []
    if ending in (".json", ".jsonl", ".ndjson") or re.match(r'\s*(\{\s*"|\[\s*["{])', text):
        return json_entries(text, name, lines=ending in (".jsonl", ".ndjson"))
    if ending in (".csv", ".tsv", ".tab"):
        return delimited_entries(text, name, "\t,;|" if ending != ".csv" else ",;\t|", notices)
    # Excel's "Unicode Text" and "Text (Tab delimited)" are tables that end in .txt.
    if re.search(r"^(.*\t)?(prompt|question)\t|\t(prompt|question)$", text[:4000], re.I | re.M):
        return delimited_entries(text, name, "\t", notices)
    return [(f"Line {number}", line.strip()) for number, line in numbered_lines(text)]


def _parquet_entries(data: bytes, name: str) -> Entries:
    import pyarrow as pa
    import pyarrow.parquet as pq

    entries: Entries = []
    size = 0
    try:
        for batch in pq.ParquetFile(io.BytesIO(data)).iter_batches(batch_size=256):
            if (size := size + batch.nbytes) > MAX_BYTES or len(entries) > MAX_PROMPTS:
                raise UserError(
                    f"{name} has more than {MAX_PROMPTS:,} rows or {MAX_BYTES >> 20} MiB. Split it."
                )
            rows = enumerate(map(_without_nulls, batch.to_pylist()), len(entries) + 1)
            entries += [(f"Row {number}", row) for number, row in rows]
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{name} cannot be read as Parquet: {first_line(error)}.") from None
    return entries


def _without_nulls(value: object) -> object:
    """Parquet gives each object the keys of all the others, as nulls."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value
