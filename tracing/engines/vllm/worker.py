"""The taps inside a vLLM worker. Importing this installs them; `Tap` is the worker extension.

It may import only what vLLM itself needs. It records the requests that were named
to `lens_watch`, and leaves every judgement to `assembly.py`.
"""

import functools
import inspect
import logging
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import torch
import vllm
from torch import Tensor

from dflash2.sampling import probability_of
from dflash2.settings import Settings
from tracing.engines.vllm import inspection

MAX_REQUESTS, MAX_EVENTS, TOP_TOKENS = 64, 1024, 5
ID_LENGTH = 45  # vLLM adds a suffix to a request's id
_GPU = "vllm.v1.worker.gpu"
Tensors = dict[str, Tensor]


@dataclass
class Watched:
    greedy: bool
    unpenalized: Settings | None = None  # its sampling settings but the penalties, if it has any
    draft: Tensors = field(default_factory=dict)  # proposed, and not verified yet
    target: Tensors = field(default_factory=dict)  # from the verify that is under way
    events: deque[tuple[Any, Tensors]] = field(default_factory=deque)
    dropped: int = 0


class State:
    def __init__(self) -> None:
        self.untappable: str | None = None  # why this version of vLLM cannot be traced
        self.refusal: str | None = None  # why this engine cannot be traced at all
        self.fault: str | None = None  # what stopped the tracing
        self.runner: Any = None  # set on the one rank that records
        self.sees_target = False
        self.buffers: Tensors = {}
        self.watched: dict[str, Watched] = {}
        self.rows: list[tuple[Watched, int, int, int]] = []  # request, batch row, logit rows
        self.fed = torch.empty(0)
        self.verified_rows = self.verified_requests = 0

    def in_batch(self, batch: Any) -> list[tuple[int, Watched]]:
        found = (
            (row, self.watched.get(name[:ID_LENGTH])) for row, name in enumerate(batch.req_ids)
        )
        return [(row, request) for row, request in found if request is not None]


STATE = State()


def _guarded(tap: Callable[..., None], *arguments: Any) -> None:
    if STATE.fault is None:
        try:
            tap(*arguments)
        except Exception as error:  # whatever it is, the generation must go on
            STATE.fault = f"{tap.__name__}: {type(error).__name__}: {error}"[:300]
            logging.getLogger("vllm").exception("DFlash2 Lens has stopped tracing")


def _wrap(
    module: str, path: str, leading: tuple[str, ...], after: Callable[..., None], before: Any = None
) -> str | None:
    """Call `before(*leading)` and `after(result, *leading)` around a method, or say why not."""
    owner_name, name = path.split(".")
    try:
        owner = getattr(import_module(f"{_GPU}.{module}"), owner_name)
        inner = getattr(owner, name)
    except (ImportError, AttributeError):
        return f"it has no {path}"
    if tuple(inspect.signature(inner).parameters)[: len(leading)] != leading:
        return f"{path} has an unknown signature"

    @functools.wraps(inner)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        own = [*args, *(kwargs.get(key) for key in leading[len(args) :])][: len(leading)]
        if before is not None:
            _guarded(before, *own)
        result = inner(*args, **kwargs)
        _guarded(after, result, *own)
        return result

    setattr(owner, name, wrapper)
    return None


def _loaded(result: None, runner: Any) -> None:
    """After the weights and before any CUDA graph is captured: a later tap would not be in it."""
    STATE.runner, STATE.buffers, STATE.fault = None, {}, None  # left by an earlier engine here
    STATE.refusal = STATE.untappable or inspection.unsupported(runner)
    first_rank = import_module("vllm.distributed").get_tensor_model_parallel_rank() == 0
    if STATE.refusal or not first_rank or not runner.is_last_pp_rank:
        return
    STATE.runner, speculator = runner, runner.speculator
    backbone = getattr(getattr(speculator, "model", None), "model", None)
    selector = getattr(backbone, "candidate_selector", None)
    if selector is None or len(inspect.signature(selector.forward).parameters) != 4:
        return  # the traces then have no lattice, and say so
    shape = (speculator.max_num_reqs, speculator.num_speculative_steps, selector.top_k)
    zeros = functools.partial(torch.zeros, device=speculator.device)
    STATE.buffers = {
        "candidates": zeros(shape, dtype=torch.int64),
        "unary": zeros(shape, dtype=torch.float32),
        "anchor": zeros(shape[0], dtype=torch.int64),
        "scores": zeros((*shape, selector.top_k), dtype=torch.float32),
    }
    call = inspect.unwrap(type(selector).__call__)

    @functools.wraps(call)
    def tapped(
        module: Any, candidates: Tensor, unary: Tensor, hidden: Tensor, anchor: Tensor
    ) -> Tensor:
        scores = call(module, candidates, unary, hidden, anchor)
        _guarded(_selected, candidates, unary, anchor, scores)
        return scores

    type(selector).__call__ = tapped  # forward hooks never fire on it


def _selected(*tensors: Tensor) -> None:
    """Inside the CUDA graph, so nothing but copies into fixed buffers."""
    for buffer, tensor in zip(STATE.buffers.values(), tensors, strict=True):
        buffer[: len(tensor)].copy_(tensor)


def _proposing(speculator: Any, batch: Any) -> None:
    if STATE.watched and STATE.buffers:
        STATE.buffers["anchor"].fill_(-1)  # a lattice that is not written now can never pair


def _proposed(paths: Tensor, speculator: Any, batch: Any) -> None:
    for row, request in STATE.in_batch(batch) if STATE.watched else ():
        position = speculator.sample_pos[row * speculator.num_speculative_steps]
        request.draft = {name: buffer[row].clone() for name, buffer in STATE.buffers.items()}
        request.draft |= {"path": paths[row].clone(), "slot_position": position.clone()}


def _sampling(runner: Any, hidden: Tensor, batch: Any) -> None:
    STATE.rows, STATE.verified_rows, STATE.verified_requests = [], 0, 0
    if STATE.watched and (found := STATE.in_batch(batch)):
        bounds = batch.cu_num_logits_np.tolist()
        STATE.rows = [(request, row, bounds[row], bounds[row + 1]) for row, request in found]
        STATE.fed = batch.input_ids[batch.logits_indices]


def _verified(
    result: tuple[Tensor, Tensor, Tensor], sampler: Any, logits: Tensor, q: Any, judged: Tensor
) -> None:
    """Reduce the target's logits on the device. A large batch comes in several chunks."""
    processed, tokens, counts = result
    offset, first = STATE.verified_rows, STATE.verified_requests
    STATE.verified_rows, STATE.verified_requests = offset + len(logits), first + len(counts)
    for request, row, low, high in STATE.rows:
        if offset <= low < high <= STATE.verified_rows:
            own = slice(low - offset, high - offset)
            last = (counts[row - first : row - first + 1].long() - 1).clamp(0, high - low - 1)
            final = tokens[row - first][last]
            request.target = _reduced(
                request, logits[own], processed[own], judged[own], last, final
            )


def _reduced(
    request: Watched, raw: Tensor, processed: Tensor, judged: Tensor, last: Tensor, final: Tensor
) -> Tensors:
    """The figures that a trace keeps. Nothing as wide as the vocabulary outlives this call, since
    vLLM has set no memory aside for it. `final` is the token sampled in row `last`."""
    logprobs, size = raw.log_softmax(-1, dtype=torch.float32), raw.shape[-1]
    if request.greedy:
        best = processed.argmax(-1, keepdim=True)
    else:
        p = processed.softmax(-1, dtype=torch.float32)

    def figures(ids: Tensor) -> Tensor:
        """p and the log-probability [2, rows, C] of ids [rows, C], for the first rows."""
        ids, rows = ids.long().clamp(0, size - 1), len(ids)
        own = (ids == best[:rows]).float() if request.greedy else p[:rows].gather(1, ids)
        return torch.stack([own, logprobs[:rows].gather(1, ids)])

    ids, top = judged[1:, None], logprobs.topk(min(TOP_TOKENS, size))
    if "candidates" in request.draft:
        ids = torch.cat([request.draft["candidates"][: len(ids)], ids], dim=1)
    drafts, extra = figures(ids), {}
    if request.unpenalized is not None and len(ids):
        path = ids[:, -1].long().clamp(0, size - 1)
        extra["unpenalized"] = probability_of(path, raw[:-1], request.unpenalized)
    return extra | {
        "fed": judged.clone(),  # here a placeholder is -1, whatever token the model was given
        "p": drafts[0],
        "logprobs": drafts[1],
        "top_ids": top.indices,
        "top_p": figures(top.indices)[0],
        "top_logprobs": top.values,
        "final": figures(final.expand(len(raw), 1))[:, last].flatten(),
    }


def _sampled(result: tuple[Any, ...], runner: Any, hidden: Tensor, batch: Any) -> None:
    rows, STATE.rows = STATE.rows, []
    for request, row, low, high in rows:
        count, tokens = result[0].num_sampled[row : row + 1], result[0].sampled_token_ids[row]
        position = batch.positions[batch.logits_indices[low : low + 1]]
        tensors = {
            "fed": STATE.fed[low:high],
            "position": position,
            "count": count,
            "tokens": tokens,
        }
        tensors, request.draft, request.target = tensors | request.draft | request.target, {}, {}
        if len(request.events) >= MAX_EVENTS:
            request.dropped += 1
            continue
        # The copies are only queued here; `lens_drain` reads them once they have landed.
        copies = {k: x.to("cpu", non_blocking=x.is_cuda, copy=True) for k, x in tensors.items()}
        landed = torch.cuda.current_stream().record_event() if count.is_cuda else None
        request.events.append((landed, copies))


def _install() -> None:
    runner, sample = "model_runner", ("self", "hidden_states", "input_batch")
    speculator, verifier = "spec_decode.dflash.speculator", "spec_decode.rejection_sampler"
    STATE.refusal = STATE.untappable = (
        _wrap(runner, "GPUModelRunner.load_model", ("self",), _loaded)
        or _wrap(runner, "GPUModelRunner.sample", sample, _sampled, _sampling)
        or _wrap(
            speculator, "DFlashSpeculator.propose", ("self", "input_batch"), _proposed, _proposing
        )
    )
    # This one is private to vLLM. Without it a trace only lacks the target's figures.
    leading = ("self", "logits", "draft_logits", "draft_sampled")
    STATE.sees_target = not _wrap(verifier, "RejectionSampler._verify", leading, _verified)


class Tap:
    """Methods for `collective_rpc`. Ranks that do not record give None."""

    def lens_describe(self) -> dict[str, Any] | None:
        if problem := STATE.refusal or STATE.fault:
            return {"refusal": f"vLLM {vllm.__version__} cannot be traced: {problem}."}
        if STATE.runner is None:
            return None
        sees = {"sees_target": STATE.sees_target, "sees_lattice": bool(STATE.buffers)}
        try:
            return inspection.describe(STATE.runner) | sees | {"vllm": vllm.__version__}
        except Exception as error:  # an error in a worker's method could take the engine down
            return {"refusal": f"vLLM {vllm.__version__} cannot be traced: {error!r}."}

    def lens_watch(
        self, request_id: str, greedy: bool, unpenalized: dict[str, Any] | None = None
    ) -> bool | None:
        """False if too many requests are being traced already."""
        if STATE.runner is None:
            return None
        if len(STATE.watched) < MAX_REQUESTS:
            STATE.watched[request_id] = Watched(
                greedy, Settings(**unpenalized) if unpenalized else None
            )
        return request_id in STATE.watched

    def lens_drain(self, request_id: str, last: bool) -> dict[str, Any] | None:
        """The events so far. Only the last call waits for the device, and it ends the watch."""
        if (
            request := (STATE.watched.pop if last else STATE.watched.get)(request_id, None)
        ) is None:
            return None
        events = []
        while request.events:
            landed, tensors = request.events[0]
            if landed is not None and last:
                landed.synchronize()
            if landed is not None and not landed.query():
                break
            events.append({name: tensor.tolist() for name, tensor in tensors.items()})
            request.events.popleft()
        return {"events": events, "dropped": request.dropped, "fault": STATE.fault}


_install()
