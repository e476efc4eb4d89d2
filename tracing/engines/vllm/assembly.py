"""From the workers' events to steps.

vLLM's own output is the truth. An event counts only if it continues that output, and a lattice
only if it pairs with its verify, so that a stale buffer is never drawn.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from dflash2.errors import UserError
from dflash2.proposers.lookup import Lookup
from tracing.engines.interface import Advance, TracingLost
from tracing.engines.steps import build_step
from tracing.format.trace import Run, Step

Event = dict[str, Any]
_TARGET = ("top_ids", "top_p", "top_logprobs", "final")


def assemble(
    run: Run, prompt: Sequence[int], reports: Iterable[dict[str, Any]]
) -> Iterator[Advance]:
    """A report has any of: tokens, finish, cached, events, dropped, fault and error."""
    output: list[int] = []
    prompt_length, lookup = len(prompt), _lookup(run, prompt)
    events: dict[int, Event] = {}
    done, finish, fault, dropped, unpaired = 0, None, None, 0, 0
    for report in reports:
        if "error" in report:
            raise UserError(f"vLLM stopped the request: {report['error']}")
        output += report.get("tokens", ())
        finish, fault = report.get("finish") or finish, report.get("fault") or fault
        dropped = report.get("dropped", dropped)
        # A count of 0 is an unfinished prefill. After a preemption the later event is the true one.
        events |= {e["position"][0]: e for e in report.get("events", ()) if e["count"][0] > 0}
        if output and not done:
            done, cached = 1, {"cached_tokens": report.get("cached")}
            yield Advance(output[0], finish_reason=finish if len(output) == 1 else None, run=cached)
        while 0 < done < len(output) and (event := events.get(prompt_length + done - 1)):
            tokens = event["tokens"][: event["count"][0]]
            emitted = output[done : done + len(tokens)]  # the worker runs on past the last token
            if len(emitted) < len(tokens) and not finish:
                break
            if event["fed"][0] != output[done - 1] or emitted != tokens[: len(emitted)]:
                fault = fault or "a verify does not match the output"
                break
            if lookup is not None:
                lookup.extend(output[len(lookup) - prompt_length : done - 1])
            step, paired = _step(run, _unpadded(events.pop(event["position"][0]), lookup), emitted)
            done, unpaired = done + len(emitted), unpaired + (not paired)
            reason = finish if done == len(output) else None
            yield Advance(step=step, finish_reason=reason, run={"dropped": dropped + unpaired})
    if finish not in ("stop", "length"):
        raise UserError(f"vLLM ended the request early ({finish or 'the connection closed'}).")
    if done < len(output):
        why = fault or (
            f"{dropped} steps were dropped from a full buffer" if dropped else "a step went unseen"
        )
        raise TracingLost(f"Tracing stopped, but not the answer: {why}.", output[done:])


def _lookup(run: Run, prompt: Sequence[int]) -> Lookup | None:
    if run.method != "ngram":
        return None
    lookup = Lookup(run.drafter_settings["min_ngram"], run.drafter_settings["max_ngram"])
    lookup.extend(prompt)
    return lookup


def _unpadded(event: Event, lookup: Lookup | None) -> Event:
    """vLLM's lookup fills the slots past its match with the anchor. They count if accepted."""
    anchor, *fed = event["fed"]
    if lookup is None or min(fed, default=0) < 0:
        return event
    found = lookup.after(anchor, len(fed))
    if fed != found + [anchor] * (len(fed) - len(found)):
        raise UserError("This vLLM's n-gram lookup is not the one known here, so it is not traced.")
    kept = max(len(found), event["count"][0] - 1)
    rows = {key: event[key][:kept] for key in ("p", "logprobs") if key in event}
    return event | rows | {"fed": [anchor, *fed[:kept]]}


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
    anchor, *drafts = event["fed"]
    accepted, paired = event["count"][0] - 1, pairs(event)
    if min(drafts, default=0) < 0:  # placeholders, which vLLM always rejects
        drafts = []
    numbers: dict[str, Any] = {}
    if drafts and "top_ids" in event:
        numbers = {key: event[key][: len(drafts) + 1] for key in _TARGET}
        lattice = paired and "candidates" in event
        numbers |= {k: np.array(event[k])[:, None if lattice else -1 :] for k in ("p", "logprobs")}
        if "unpenalized" in event:
            numbers["unpenalized"] = event["unpenalized"][: len(drafts)]
    if drafts and paired and "candidates" in event:
        numbers |= _lattice(run, event)
    step = build_step(
        numbers,
        position=event["position"][0],
        anchor=anchor,
        path=event["path"] if paired and drafts else drafts,
        verified=len(drafts),
        accepted=accepted,
        emitted=emitted,
    )
    return step, paired or not drafts or not _has_tapped_drafts(run, event)


def _has_tapped_drafts(run: Run, event: Event) -> bool:
    """Other speculators than DFlash's kin are seen only through the verify."""
    return "path" in event or run.method in ("dflash2", "dflash", "dspark")


def _lattice(run: Run, event: Event) -> dict[str, Any]:
    ids, unary, scores = (np.array(event[key]) for key in ("candidates", "unary", "scores"))
    slots = np.arange(len(ids))
    columns = (ids == np.array(event["path"])[:, None]).argmax(-1)
    walked = scores[slots, np.append(0, columns[:-1])]
    q = np.eye(ids.shape[1])[columns]
    if run.samples_drafts:
        with np.errstate(all="ignore"):
            q = np.exp((walked - walked.max(-1, keepdims=True)) / run.sampling.temperature)
            q /= q.sum(-1, keepdims=True)
    # Not every top-k kernel sorts, and a trace lists the best first.
    order = np.argsort(-unary, axis=-1, kind="stable")
    picks = np.column_stack([order, columns])
    grids = {"ids": ids, "unary": unary, "walked": walked, "q": q}
    numbers = {key: np.take_along_axis(grid, picks, 1) for key, grid in grids.items()}
    for key in {"p", "logprobs"} & event.keys():
        numbers[key] = np.take_along_axis(np.array(event[key]), picks[: len(event[key])], 1)
    before = np.vstack([np.zeros_like(order[:1]), order[:-1]])
    return numbers | {"scores": scores[slots[:, None, None], before[:, :, None], order[:, None, :]]}
