"""Files of prompts or of logged requests: text, CSV, TSV, JSON, JSON Lines, Parquet and Excel."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from dflash2.advice import Advice
from dflash2.english import counted
from dflash2.errors import UserError, listed
from tracing.format import disk
from tracing.format.trace import Message
from tracing.mentions import RECORD_FILE, REPLAY_LOG
from tracing.request.budget import MAX_BYTES, MAX_PROMPTS, VALUE_BYTES, Budget
from tracing.request.entries import entry_requests
from tracing.request.json_files import json_entries, numbered_lines, without_lone_surrogates
from tracing.request.pairing import Entries
from tracing.request.request import LoggedAnswer, NoRequest, Request
from tracing.request.spreadsheets import delimited_entries
from tracing.request.streams import is_sse

_LINES_A_PROMPT = 20  # a file may have this many lines for each of `MAX_PROMPTS`
_TURN_BYTES = 512  # a request to replay, beside its list of messages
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
    size: int = 0  # about how many bytes its requests take

    def to_run(self, tell: Tell) -> list[Request]:
        """The requests for the model to answer. The file's notices go to `tell`."""
        for notice in self.notices:
            tell(notice)
        if count := sum(_has_answer(request.logged) for request in self.requests):
            tell(
                Advice(
                    "Logged answers are left out, and the model writes its own. The file has "
                    f"them for {count:,} of {counted(len(self.requests), 'request')}. To trace "
                    "those answers, use ",
                    REPLAY_LOG,
                    ".",
                )
            )
        return self.requests

    def answered(self) -> list[Request]:
        """A request for each logged answer. With none at all, the reference answers stand in."""
        budget = Budget(self.name)
        for request in self.requests:
            places = request.answer_places()
            budget.spend(
                len(places) * _TURN_BYTES + sum(places) * VALUE_BYTES,
                "its long chats, where each answer to replay has all the turns before it",
            )
        turns = [turn for request in self.requests for turn in request.answered_turns()]
        if not turns:
            turns = [_with_reference_logged(request) for request in self.requests]
        return [turn for turn in turns if _has_answer(turn.logged)]

    def count_answers(self) -> int:
        """How many requests `answered` gives, without making them."""
        if not any(request.answer_places() for request in self.requests):
            return sum(bool(request.answer) for request in self.requests)
        return sum(map(_count_answers, self.requests))

    def to_replay(self, tell: Tell) -> list[Request]:
        """The requests that have an answer to replay. The file's notices go to `tell`."""
        answered = self.answered()
        unread = self._unread_notice()
        if not answered and unread:
            raise UserError(f"No response in {self.name} can be replayed. {unread}")
        if not answered:
            raise UserError(
                Advice(
                    f"{self.name} holds no logged answers under a name that is read: response, "
                    "output, completion, answer, or a chat's assistant turns. "
                    "To have the model write answers, use ",
                    RECORD_FILE,
                    ".",
                )
            )
        for notice in self.notices:
            tell(notice)
        if not any(request.answer_places() for request in self.requests):
            tell("No request has a response, so the field answer is replayed in its place.")
        elif unanswered := sum(map(_is_unanswered, self.requests)):
            tell(
                f"Skipped {unanswered:,} of {len(self.requests):,} requests, for lack of a logged "
                "answer."
            )
        if unread:
            tell(f"Some responses are left out. {unread}")
        return answered

    def _unread_notice(self) -> str:
        """A sentence on the responses that could not be read; empty if there are none."""
        unread = [
            (number, request.logged.unread)
            for number, request in enumerate(self.requests, 1)
            if request.logged and request.logged.unread
        ]
        if not unread:
            return ""
        number, reason = unread[0]
        more = f" (and {len(unread) - 1:,} more cannot be read)" if len(unread) > 1 else ""
        return f"The response to request {number} is {reason}{more}."


def open_prompts(path: str | Path) -> PromptFile:
    """Read a file of prompts or of logged requests, in any of the formats."""
    path = Path(path)
    return parse_prompts(disk.read_limited(path, MAX_BYTES), path.name)


def parse_prompts(data: bytes, name: str) -> PromptFile:
    """The requests in a file's bytes. An entry that holds none is skipped, with a notice."""
    notices: list[str] = []
    budget = Budget(name)
    entries = _entries(data, budget, notices)
    if entries is None:
        raise UserError(
            f"{name} has no column named prompt or question. "
            "Add that header, or save one prompt a line as .txt."
        )
    budget.check_prompts(len(entries))
    requests = []
    skipped = []
    for where, entry in entries:
        try:
            requests += entry_requests(entry, budget)
        except NoRequest as problem:
            skipped.append((where, str(problem)))
        budget.check_prompts(len(requests))
    if not requests and not skipped:
        raise UserError(f"{name} holds no prompts.")
    if not requests:
        where, reason = skipped[0]
        raise UserError(f"{name} holds no prompts that can be read. {where} of {name} {reason}.")
    if skipped:
        notices.append(_skipped_notice(skipped, len(entries)))
    if tags := dict.fromkeys(tag for request in requests for tag in request.tags):
        notices.append(f"Kept as tags, which the model does not see: {listed(tags, _TAGS_NAMED)}.")
    return PromptFile(name, requests, notices, size=len(data) + budget.spent)


def _with_reference_logged(request: Request) -> Request:
    """The request, with its reference answer in the place of a logged one."""
    reference = Message(role="assistant", content=request.answer or "")
    return replace(request, logged=LoggedAnswer(reference))


def _count_answers(request: Request) -> int:
    return sum(_has_answer(request.answer_at(place)) for place in request.answer_places())


def _is_unanswered(request: Request) -> bool:
    return _count_answers(request) == 0 and not (request.logged and request.logged.unread)


def _has_answer(logged: LoggedAnswer | None) -> bool:
    if logged is None:
        return False
    answer = logged.message
    return bool(answer.content or answer.tool_calls or answer.reasoning_content or logged.token_ids)


def _skipped_notice(skipped: list[tuple[str, str]], total: int) -> str:
    """The notice of the skipped entries: each reason, commonest first, and its first place."""
    first_places: dict[str, str] = {}
    for where, reason in skipped:
        first_places.setdefault(reason, where)
    sentences = [f"Skipped {len(skipped):,} of {total:,} entries, with no readable request"]
    for reason, count in Counter(reason for _, reason in skipped).most_common():
        sentence = f"{first_places[reason]} {reason}"
        if count > 1:
            sentence += f" (and {count - 1:,} more like it)"
        sentences.append(sentence)
    return ". ".join(sentences) + "."


def _entries(data: bytes, budget: Budget, notices: list[str]) -> Entries | None:
    """A file's entries, by its format; None for a table that has no prompt column."""
    name = budget.name
    ending = Path(name.lower().removesuffix(".gz")).suffix
    if ending in (".yaml", ".yml"):
        raise UserError(
            f"{name} is YAML, which is not read. Save it as JSON, or one prompt a line."
        )
    if ending in (".xls", ".ods"):
        raise UserError(f"{name} is in a spreadsheet format that is not read. Save it as .xlsx.")
    if ending == ".parquet" or data[:4] == data[-4:] == _PARQUET_SIGNATURE:
        from tracing.request.parquet_files import parquet_rows  # pyarrow is slow to import

        return [(f"Row {number}", row) for number, row in enumerate(parquet_rows(data, budget), 1)]
    if data.startswith(_ZIP_SIGNATURE):
        from tracing.request.workbooks import workbook_entries  # and so is openpyxl

        return workbook_entries(data, budget, notices)
    text = _plain_text(data, name, notices)
    if not text.strip():
        return []
    if is_sse(text):
        raise UserError(
            f"{name} is a saved stream: a server's answer, without the request that it answers. "
            "To replay it, put the request's JSON above it."
        )
    if ending in (".json", ".jsonl", ".ndjson") or _JSON_OPENING.match(text):
        text = without_lone_surrogates(text, notices)
        return json_entries(text, budget, lines=ending in (".jsonl", ".ndjson"))
    if ending in (".csv", ".tsv", ".tab"):
        delimiters = ",;\t|" if ending == ".csv" else "\t,;|"  # the likeliest first
        return delimited_entries(text, budget, delimiters, notices)
    # Excel's "Unicode Text" and "Text (Tab delimited)" are tables that end in .txt.
    if _TABBED_HEADER.search(text[:_HEADER_REACH]):
        return delimited_entries(text, budget, "\t", notices)
    lines = islice(numbered_lines(text), MAX_PROMPTS + 1)  # enough to tell that it has too many
    return [(f"Line {number}", line.strip()) for number, line in lines]


def _plain_text(data: bytes, name: str, notices: list[str]) -> str:
    """A file's text, with one kind of line ending. Binary data and rich text are refused."""
    text, encoding_notices = disk.decode(data, name)
    notices += encoding_notices
    text = text.replace("\r\r", "\r").replace("\r\n", "\n").replace("\r", "\n")
    text = text.rstrip("\x1a")  # DOS marks a file's end so
    if "\0" in text or text.startswith("{\\rtf"):
        raise UserError(f"{name} holds binary data or rich text. Save it as plain UTF-8 text.")
    most_lines = _LINES_A_PROMPT * MAX_PROMPTS
    if text.count("\n") > most_lines:
        raise UserError(f"{name} has more than {most_lines:,} lines. Split it.")
    return text
