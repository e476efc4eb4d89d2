"""The hooks that turn each step of the PyTorch loop into a `Step`."""

from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from dflash2.decode import Commit
from dflash2.english import quoted
from dflash2.hooks import HOOK_POINTS, HookPoint, Hooks
from dflash2.proposers.interface import Draft, Proposer
from dflash2.sampling import probability_of, top
from dflash2.settings import Settings
from dflash2.user_code import running
from dflash2.verification import Verification
from tracing.engines.clock import Clock
from tracing.engines.steps import TOP_TOKENS, build_step
from tracing.format.trace import Step


class Recorder:
    """Records the steps of one run.

    Its hooks only keep references and read the clock; `step` does the work after a commit.
    """

    def __init__(
        self, proposer: Proposer | None, settings: Settings, devices: Collection[torch.device]
    ) -> None:
        self._proposer = proposer
        self._settings = settings
        self._clock = Clock(devices)
        self._seen: dict[HookPoint, Any] = {}
        self._marks: dict[HookPoint, Any] = {}

    @contextmanager
    def attached(self, users_hooks: Hooks | None = None) -> Iterator[Hooks]:
        """The hooks to give to the decode loop. They record until the block ends.

        They also call the observers of `users_hooks`, which is itself left as it is.
        """
        hooks = Hooks()
        with ExitStack() as stack:
            for point in HOOK_POINTS:
                stack.enter_context(hooks.attach(point, partial(self._see, point)))
            for any_point, observer in users_hooks.observers() if users_hooks else ():
                stack.enter_context(hooks.attach(any_point, _as_the_users(any_point, observer)))
            yield hooks

    @torch.inference_mode()
    def step(self, commit: Commit) -> Step:
        """The step that ended in this commit, from what the hooks saw of it."""
        draft = self._seen.get("draft")
        tensors = lattice_tensors(self._proposer, draft)
        tensors |= target_tensors(self._seen["accept"], tensors.get("ids"), self._settings)
        numbers = to_host(tensors)
        self._seen.clear()
        path = commit.path
        if draft is not None and len(draft.path) > len(commit.path):  # not all were verified
            path = draft.path.tolist()
        return build_step(
            numbers,
            position=commit.position,
            anchor=commit.anchor,
            path=path,
            verified=len(commit.path),
            accepted=commit.accepted,
            emitted=commit.emitted,
            timings=self._timings(),
        )

    def _see(self, point: HookPoint, value: object) -> None:
        self._seen[point] = value
        self._marks[point] = self._clock.mark()

    def _timings(self) -> dict[str, float]:
        """The seconds of each phase since the last call. A phase ends at its hook point."""
        marks = self._marks
        self._marks = {}
        timings: dict[str, float] = {}
        for (_, start), (point, end) in pairwise(marks.items()):
            phase = "select" if point == "draft" else point
            timings[phase] = round(self._clock.seconds(start, end), 6)
        return timings


def _as_the_users(point: str, observer: Callable[[Any], object]) -> Callable[[Any], None]:
    """An observer whose errors say that they are the user's, and where."""

    def observe(value: object) -> None:
        with running(f"Your hook on {quoted(point)}", observer):
            observer(value)

    return observe


def lattice_tensors(proposer: Proposer | None, draft: Draft | None) -> dict[str, Tensor]:
    """The drafter's figures for a step, under the names that `build_step` takes."""
    if proposer is None or draft is None:
        return {}
    lattice = proposer.lattice(draft)
    return {name: tensor for name, tensor in vars(lattice).items() if tensor is not None}


def target_tensors(
    verdict: Verification, ids: Tensor | None, settings: Settings
) -> dict[str, Tensor]:
    """The target's figures for a step, under the names that `build_step` takes.

    `ids` [S, K + 1] are the lattice's. Those of slots that were not verified are passed over.
    """
    logits = verdict.logits
    logprobs = logits.log_softmax(-1, dtype=torch.float32)  # one fused pass, unlike `logsumexp`
    _, top_ids = top(logits, min(TOP_TOKENS, logits.shape[-1]))
    final = verdict.token.expand(len(logits), 1)
    final_figures = torch.cat([verdict.p_of(final), logprobs.gather(1, final)], dim=1)  # [V + 1, 2]
    tensors = {
        "top_ids": top_ids,
        "top_p": verdict.p_of(top_ids),
        "top_logprobs": logprobs.gather(1, top_ids),
        "final": final_figures[verdict.accepted][0],
    }
    if ids is not None:
        ids = ids[: len(logits) - 1].to(logits.device)
        tensors |= {"p": verdict.p_of(ids), "logprobs": logprobs.gather(1, ids)}
        if settings.penalizes:
            tensors["unpenalized"] = probability_of(ids[:, -1], logits[:-1], settings)
    return tensors


def to_host(tensors: dict[str, Tensor]) -> dict[str, Any]:
    """The tensors as fp32 arrays, copied from the device in one transfer.

    Token ids are below 2^24, so fp32 holds them exactly.
    """
    if not tensors:
        return {}
    device = next(iter(tensors.values())).device
    flat = torch.cat([tensor.to(device, torch.float32).flatten() for tensor in tensors.values()])
    on_host = flat.cpu().numpy()
    arrays = {}
    start = 0
    for name, tensor in tensors.items():
        end = start + tensor.numel()
        arrays[name] = on_host[start:end].reshape(tensor.shape)
        start = end
    return arrays
