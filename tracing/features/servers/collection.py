"""Collecting a log of requests, answers and counters from a stock server. It needs no model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dflash2.advice import Advice, Drop, Use
from dflash2.english import in_a_sentence
from dflash2.errors import UserError
from dflash2.options import declared
from dflash2.settings import Settings
from tracing.counters.files import read_counters
from tracing.engines.asking import override_notices
from tracing.engines.listener import NOBODY, Listener
from tracing.engines.preflight import notice_lines
from tracing.features.servers.bodies import route_of, to_send, unsendable
from tracing.features.servers.counter_summary import CounterSummary, summarize_counters
from tracing.features.servers.growing_log import GrowingLog, Place
from tracing.features.servers.retries import Failure
from tracing.features.servers.stock_server import StockServer
from tracing.request.models import Models
from tracing.request.options import Options
from tracing.request.request import LoggedAnswer, Request, Written

_QUOTED_CHARACTERS = 40  # of a prompt that failed
_NO_COUNTERS = (
    "The server gave no counters, so a replay can show how the drafter does, but not whether the "
    "server loses drafts. Check that the server has a drafter. vLLM must have no other requests, "
    "or from 0.35 on be started with --per-request-spec-decode-metrics summary."
)


@dataclass(frozen=True)
class Collected:
    """What a finished collection holds."""

    answers: int
    refused: int  # requests that the server turned down
    failed: int  # other requests that got no answer
    counters: CounterSummary | None  # None if the server gave none


@dataclass(frozen=True)
class Turn:
    """One request to send: a prompt, or a follow-up to it."""

    request: Request
    model: str
    index: int  # of the prompt
    number: int = 0  # of the turns before it
    failed_before: bool = False

    @property
    def place(self) -> Place:
        return self.index, self.number

    @property
    def name(self) -> str:
        prompt = f"Prompt {self.index + 1}"
        return f"{prompt}, turn {self.number + 1}," if self.number else prompt

    def after(self, answer: LoggedAnswer) -> "Turn | None":
        """The turn that follows this answer; None if the prompt has no more."""
        request = self.request.next_turn(answer.message.content)
        return Turn(request, self.model, self.index, self.number + 1) if request else None


def collect(
    requests: Sequence[Request], options: Options, log: Path, listener: Listener = NOBODY
) -> Collected:
    """Ask for each turn that the log has no answer to. One that fails does not stop the rest."""
    _refuse_drafting_options(options)
    server = StockServer(options.models, listener)
    served = server.model_names()
    turns = [
        Turn(request, _model_for(request, served, options), index)
        for index, request in enumerate(requests)
    ]
    for notice in notice_lines(_notices(turn, options) for turn in turns):
        listener.tell(notice)
    with GrowingLog(log) as rows:
        job = _Job(server, rows, options, listener)
        open_turns = [turn for turn in map(job.first_unanswered, turns) if turn]
        rows.accept()
        if rows.retagged:
            listener.tell(f"The answers already in {log} were given the prompt file's new tags.")
        # Earlier failures go last, so that they cannot stop every run at the same place.
        open_turns.sort(key=lambda turn: turn.failed_before)
        for done, turn in enumerate(open_turns, len(turns) - len(open_turns)):
            listener.progress(f"Prompt {turn.index + 1} of {len(turns)}", done / len(turns))
            job.ask_from(turn)
    if not job.answers:
        raise UserError("The server answered no request. Run the same command to try them again.")
    return Collected(job.answers, job.refused, job.failed, _counters(log, listener))


class _Job:
    """Takes turns from the log or the server, and counts how they end."""

    def __init__(
        self, server: StockServer, rows: GrowingLog, options: Options, listener: Listener
    ) -> None:
        self._server = server
        self._rows = rows
        self._options = options
        self._listener = listener
        self.answers = 0
        self.refused = 0
        self.failed = 0

    def first_unanswered(self, turn: Turn | None) -> Turn | None:
        """Claim a prompt's rows in the log, and return the first turn that has no answer there."""
        while turn:
            sent = self._sent_for(turn)
            rewritten = self._sent_for(replace(turn, request=replace(turn.request, written=None)))
            row = self._rows.claim(turn.place, sent, rewritten, turn.request.tags)
            if row is None or row.answer is None:
                return replace(turn, failed_before=row is not None)
            self.answers += 1
            turn = turn.after(row.answer)
        return None

    def ask_from(self, turn: Turn | None) -> None:
        """Ask a turn and those after it, until one fails."""
        while turn:
            sent = self._sent_for(turn)
            try:
                response = self._server.ask(sent, turn.name)
            except Failure as failure:
                self._record_failure(turn, sent, failure)
                return
            row = self._rows.add(turn.place, sent, response, turn.request.tags)
            assert row.answer is not None
            self.answers += 1
            turn = turn.after(row.answer)

    def _sent_for(self, turn: Turn) -> Written:
        return to_send(turn.request, self._options, turn.index, turn.model)

    def _record_failure(self, turn: Turn, sent: Written, failure: Failure) -> None:
        """Log and report a failure, and end the job if no other request can work."""
        response = {"error": failure.cause, "status": failure.status}
        self._rows.add(turn.place, sent, response, turn.request.tags)
        if failure.is_refusal:
            self.refused += 1
        else:
            self.failed += 1
        verb = "was refused" if failure.is_refusal else "failed"
        beginning = " ".join(turn.request.text[:_QUOTED_CHARACTERS].split())
        details = f" ({failure.circumstances(sent.route)}; it begins “{beginning}”)"
        self._listener.warn(f"{turn.name} {verb}: " + failure.cause + details)
        if reason := self._server.reason_to_stop(failure):
            raise UserError(
                f"{reason} Answers saved so far: {self.answers:,}. Run the same command to "
                "continue."
            )


def _refuse_drafting_options(options: Options) -> None:
    for name, option in declared(Settings, Models).items():
        if name in options.chosen and (option.group == "Drafting" or name == "engine_args"):
            raise UserError(
                Advice("A running server keeps its own way of drafting. ", Drop(name), ".")
            )


def _counters(log: Path, listener: Listener) -> CounterSummary | None:
    try:
        return summarize_counters(read_counters(log))
    except UserError:
        listener.warn(_NO_COUNTERS)
        return None


def _model_for(request: Request, served: list[str], options: Options) -> str:
    """The served model to ask: the one that the user or else the request names, or the only one."""
    target = options.models.target
    named = _own_model(request)
    for name in (target, named) if "target" in options.chosen else (named, target):
        if name is not None and name in served:
            return name
    if len(served) > 1:
        names = in_a_sentence(served)
        raise UserError(
            Advice(f"The server has several models: {names}. Name one as ", Use("target"), ".")
        )
    return served[0]


def _own_model(request: Request) -> str | None:
    model = request.written.body.get("model") if request.written else None
    return model if isinstance(model, str) else None


def _notices(turn: Turn, options: Options) -> list[str]:
    """What to tell the user about a request before it is sent.

    The server gets the fields that only it can honour, but a replay of its answer will not.
    """
    request = turn.request
    notices = [
        f"The server gets this, but a replay will not apply it: {name}."
        for name in request.not_honoured
    ]
    notices += [*request.notices, *override_notices(request, options)]
    if _own_model(request) not in (None, turn.model):
        notices.append(f"It names another model, and is sent to {turn.model}.")
    for name in unsendable(request, options):
        notices.append(f"{route_of(request, options)} has no field for {name}, so it is not sent.")
    return notices
