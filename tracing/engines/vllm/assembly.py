"""From the workers' events to steps.

vLLM's own output is the truth. An event counts only if it continues that output, and a lattice
only if it pairs with its verify, so that a stale buffer is never drawn.

An event is one verify, as `worker.py` saw it: `fed` is the anchor and the drafts, `position` the
anchor's, and the first `count` of `tokens` are what came out. With it come the target's figures
and the draft (`path`, `slot_position` and the lattice), where the taps saw them.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from dflash2.english import counted
from dflash2.errors import UserError
from dflash2.proposers.lookup import Lookup
from tracing.engines.interface import Advance, TracingLost
from tracing.engines.steps import build_step
from tracing.engines.vllm.draft_options import draft_temperature
from tracing.format.trace import Run, Step

Event = dict[str, Any]
_TARGET_KEYS = ("top_ids", "top_p", "top_logprobs", "final")


def assemble(
    run: Run, prompt: Sequence[int], reports: Iterable[dict[str, Any]]
) -> Iterator[Advance]:
    """A request's first token and then its steps, each as soon as the reports hold it whole.

    A report has any of: tokens, finish, cached, events, dropped, fault and error.
    """
    assembly = _Assembly(run, prompt)
    for report in reports:
        assembly.take(report)
        if assembly.output and not assembly.traced:
            yield assembly.first_token(report.get("cached"))
        yield from assembly.ready_steps()
    assembly.check_complete()


class _Assembly:
    """What has been reported of one request, and how much of it has become steps."""

    def __init__(self, run: Run, prompt: Sequence[int]) -> None:
        self.output: list[int] = []
        self.traced = 0  # tokens of the output that have been passed on
        self._run = run
        self._prompt_length = len(prompt)
        self._lookup = _lookup(run, prompt)
        self._events: dict[int, Event] = {}  # by the position of their anchors
        self._finish: str | None = None
        self._fault: str | None = None
        self._dropped = 0  # events for which the worker had no room
        self._unpaired = 0  # steps whose draft was lost

    def take(self, report: dict[str, Any]) -> None:
        if "error" in report:
            raise UserError(f"vLLM stopped the request: {report['error']}")
        self.output += report.get("tokens", ())
        self._finish = report.get("finish") or self._finish
        self._fault = report.get("fault") or self._fault
        self._dropped = report.get("dropped", self._dropped)
        for event in report.get("events", ()):
            if event["count"][0] > 0:  # a count of 0 is an unfinished prefill
                # After a preemption a position comes twice, and the later event is the true one.
                self._events[event["position"][0]] = event

    def first_token(self, cached_tokens: int | None) -> Advance:
        self.traced = 1
        return Advance(
            self.output[0],
            finish_reason=self._finish_reason(),
            run={"cached_tokens": cached_tokens},
        )

    def ready_steps(self) -> Iterator[Advance]:
        """The next steps whose events and tokens have both arrived."""
        while 0 < self.traced < len(self.output):
            anchor_index = self.traced - 1
            position = self._prompt_length + anchor_index
            event = self._events.get(position)
            if event is None:
                return
            tokens = event["tokens"][: event["count"][0]]
            # At the end there may be fewer, since the worker runs on past the last token.
            emitted = self.output[self.traced : self.traced + len(tokens)]
            if len(emitted) < len(tokens) and not self._finish:
                return
            if event["fed"][0] != self.output[anchor_index] or emitted != tokens[: len(emitted)]:
                self._fault = self._fault or "a verify does not match the output"
                return
            del self._events[position]
            if self._lookup is not None:
                already_seen = len(self._lookup) - self._prompt_length
                self._lookup.extend(self.output[already_seen:anchor_index])
                event = _unpadded(event, self._lookup)
            step, draft_lost = _step(self._run, event, emitted)
            self.traced += len(emitted)
            if draft_lost:
                self._unpaired += 1
            yield Advance(
                step=step,
                finish_reason=self._finish_reason(),
                run={"dropped": self._dropped + self._unpaired},
            )

    def check_complete(self) -> None:
        """Raise unless the answer is finished, and all of it was traced."""
        if self._finish not in ("stop", "length"):
            ending = self._finish or "the connection closed"
            raise UserError(f"vLLM ended the request early ({ending}).")
        if self.traced >= len(self.output):
            return
        if self._fault:
            why = self._fault
        elif self._dropped:
            why = f"a full buffer dropped {counted(self._dropped, 'step')}"
        else:
            why = "the tracer missed a step"
        untraced = self.output[self.traced :]
        raise TracingLost(f"Tracing stopped, but not the answer: {why}.", untraced)

    def _finish_reason(self) -> str | None:
        return self._finish if self.traced == len(self.output) else None


def _lookup(run: Run, prompt: Sequence[int]) -> Lookup | None:
    """For an n-gram run, our own lookup, with which vLLM's matches are told from its padding."""
    if run.method != "ngram":
        return None
    lookup = Lookup(run.drafter_settings["min_ngram"], run.drafter_settings["max_ngram"])
    lookup.extend(prompt)
    return lookup


def _unpadded(event: Event, lookup: Lookup) -> Event:
    """An n-gram event without its padding.

    vLLM's lookup fills the slots past its match with the anchor. They count only if accepted.
    """
    anchor, *drafts = event["fed"]
    if _has_placeholders(drafts):
        return event
    matched = lookup.after(anchor, len(drafts))
    padding = [anchor] * (len(drafts) - len(matched))
    if drafts != matched + padding:
        raise UserError("This vLLM's n-gram lookup is not the one known here, so it is not traced.")
    accepted = event["count"][0] - 1
    kept = max(len(matched), accepted)
    rows = {key: event[key][:kept] for key in ("p", "logprobs") if key in event}
    return event | rows | {"fed": [anchor, *drafts[:kept]]}


def _has_placeholders(drafts: Sequence[int]) -> bool:
    """Whether vLLM filled slots with -1 for want of drafts. It always rejects those."""
    return min(drafts, default=0) < 0


def pairs(event: Event) -> bool:
    """Whether the recorded draft is the one that this verify judged."""
    anchor, *drafts = event["fed"]
    if "path" not in event or event["slot_position"] != event["position"][0] + 1:
        return False
    if drafts != event["path"][: len(drafts)] or event.get("anchor", anchor) != anchor:
        return False
    rows = event.get("candidates", [[token] for token in event["path"]])
    return all(token in row for token, row in zip(event["path"], rows, strict=True))


def _step(run: Run, event: Event, emitted: list[int]) -> tuple[Step, bool]:
    """An event's step, and whether it lacks a draft that the taps should have seen."""
    anchor, *drafts = event["fed"]
    paired = pairs(event)
    if _has_placeholders(drafts):
        drafts = []
    has_lattice = paired and "candidates" in event
    numbers: dict[str, Any] = {}
    if drafts and "top_ids" in event:
        numbers |= _target_figures(event, len(drafts), has_lattice)
    if drafts and has_lattice:
        numbers |= _lattice(run, event)
    step = build_step(
        numbers,
        position=event["position"][0],
        anchor=anchor,
        path=event["path"] if paired and drafts else drafts,
        verified=len(drafts),
        accepted=event["count"][0] - 1,
        emitted=emitted,
    )
    draft_lost = bool(drafts) and not paired and _has_tapped_drafts(run, event)
    return step, draft_lost


def _target_figures(event: Event, verified: int, has_lattice: bool) -> dict[str, Any]:
    """The target's arrays for `build_step`."""
    numbers = {key: event[key][: verified + 1] for key in _TARGET_KEYS}
    for key in ("p", "logprobs"):
        grid = np.array(event[key])
        numbers[key] = grid[:, :] if has_lattice else grid[:, -1:]  # the last column is the draft's
    if "unpenalized" in event:
        numbers["unpenalized"] = event["unpenalized"][:verified]
    return numbers


def _has_tapped_drafts(run: Run, event: Event) -> bool:
    """Whether the taps see the drafts. Only DFlash and its relatives are tapped as they draft."""
    return "path" in event or run.method in ("dflash2", "dflash", "dspark")


def _lattice(run: Run, event: Event) -> dict[str, Any]:
    """The lattice's arrays for `build_step`, with each slot's candidates sorted best first."""
    ids = np.array(event["candidates"])  # [S, K]
    unary = np.array(event["unary"])  # [S, K]
    scores = np.array(event["scores"])  # [S, K of the slot before, K]
    slots = np.arange(len(ids))
    picked = (ids == np.array(event["path"])[:, None]).argmax(-1)  # each slot's column [S]
    walked = scores[slots, np.append(0, picked[:-1])]  # the scores after the pick before [S, K]
    q = np.eye(ids.shape[1])[picked]
    if run.samples_drafts:
        with np.errstate(all="ignore"):
            q = np.exp((walked - walked.max(-1, keepdims=True)) / draft_temperature(run))
            q /= q.sum(-1, keepdims=True)
    # Not every top-k kernel sorts, and a trace lists the best first.
    order = np.argsort(-unary, axis=-1, kind="stable")
    columns = np.column_stack([order, picked])  # [S, K + 1]
    grids = {"ids": ids, "unary": unary, "walked": walked, "q": q}
    numbers = {key: np.take_along_axis(grid, columns, 1) for key, grid in grids.items()}
    for key in {"p", "logprobs"} & event.keys():
        numbers[key] = np.take_along_axis(np.array(event[key]), columns[: len(event[key])], 1)
    order_before = np.vstack([np.zeros_like(order[:1]), order[:-1]])
    numbers["scores"] = scores[slots[:, None, None], order_before[:, :, None], order[:, None, :]]
    return numbers
