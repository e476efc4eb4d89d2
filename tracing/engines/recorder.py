"""The hooks that turn each step of the PyTorch loop into a `Step`."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from dflash2.decode import Commit
from dflash2.hooks import HOOK_POINTS, HookPoint, Hooks
from dflash2.proposers.interface import Draft, Proposer
from dflash2.sampling import probability_of, top
from dflash2.settings import Settings
from dflash2.verification import Verification
from tracing.engines.clock import Clock
from tracing.engines.steps import TOP_TOKENS, build_step
from tracing.format.trace import Step


class Recorder:
    """The hooks only keep references and read the clock; `step` does the work after a commit."""

    def __init__(
        self, proposer: Proposer | None, settings: Settings, devices: Collection[torch.device]
    ) -> None:
        self._proposer, self._settings, self._clock = proposer, settings, Clock(devices)
        self._seen: dict[HookPoint, Any] = {}
        self._marks: dict[HookPoint, Any] = {}

    @contextmanager
    def attached(self) -> Iterator[Hooks]:
        hooks = Hooks()
        with ExitStack() as stack:
            for point in HOOK_POINTS:
                stack.enter_context(hooks.attach(point, partial(self._see, point)))
            yield hooks

    @torch.inference_mode()
    def step(self, commit: Commit) -> Step:
        draft = self._seen.get("draft")
        tensors = lattice_tensors(self._proposer, draft)
        cut = draft is not None and len(draft.path) > len(commit.path)
        tensors |= target_tensors(self._seen["accept"], tensors.get("ids"), self._settings)
        numbers = to_host(tensors)
        self._seen.clear()
        return build_step(
            numbers,
            position=commit.position,
            anchor=commit.anchor,
            path=draft.path.tolist() if draft and cut else commit.path,
            verified=len(commit.path),
            accepted=commit.accepted,
            emitted=commit.emitted,
            timings=self._timings(),
        )

    def _see(self, point: HookPoint, value: object) -> None:
        self._seen[point] = value
        self._marks[point] = self._clock.mark()

    def _timings(self) -> dict[str, float]:
        marks, self._marks = self._marks, {}
        return {
            "select" if point == "draft" else point: round(self._clock.seconds(start, end), 6)
            for (_, start), (point, end) in pairwise(marks.items())
        }


def lattice_tensors(proposer: Proposer | None, draft: Draft | None) -> dict[str, Tensor]:
    if proposer is None or draft is None:
        return {}
    return {name: x for name, x in vars(proposer.lattice(draft)).items() if x is not None}


def target_tensors(
    verdict: Verification, ids: Tensor | None, settings: Settings
) -> dict[str, Tensor]:
    """`ids` [S, K + 1] are the lattice's. Those of slots that were not verified are passed over."""
    logits = verdict.logits
    logprobs = logits.log_softmax(-1, dtype=torch.float32)  # one fused pass, unlike `logsumexp`
    best = top(logits, min(TOP_TOKENS, logits.shape[-1]))[1]
    final = verdict.token.expand(len(logits), 1)
    both = torch.cat([verdict.p_of(final), logprobs.gather(1, final)], dim=1)
    tensors = {
        "top_ids": best,
        "top_p": verdict.p_of(best),
        "top_logprobs": logprobs.gather(1, best),
        "final": both[verdict.accepted][0],
    }
    if ids is not None:
        ids = ids[: len(logits) - 1].to(logits.device)
        tensors |= {"p": verdict.p_of(ids), "logprobs": logprobs.gather(1, ids)}
        if settings.penalizes:
            tensors["unpenalized"] = probability_of(ids[:, -1], logits[:-1], settings)
    return tensors


def to_host(tensors: dict[str, Tensor]) -> dict[str, Any]:
    """All in one transfer. Token ids are below 2^24, so fp32 holds them exactly."""
    if not tensors:
        return {}
    device = next(iter(tensors.values())).device
    flat = torch.cat([x.to(device, torch.float32).flatten() for x in tensors.values()])
    host, arrays, start = flat.cpu().numpy(), {}, 0
    for name, x in tensors.items():
        arrays[name] = host[start : start + x.numel()].reshape(x.shape)
        start += x.numel()
    return arrays
