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

MAX_REQUESTS = 64  # watched at a time
MAX_EVENTS = 1024  # kept for a request until they are drained; further ones are dropped
TOP_TOKENS = 5
ID_LENGTH = 45  # of our own request ids, to which vLLM adds a suffix
_LONGEST_FAULT = 300  # characters
_SELECTOR_INPUTS = 4  # candidates, unary, hidden and anchor
_GPU = "vllm.v1.worker.gpu"
Tensors = dict[str, Tensor]


@dataclass
class Watched:
    """A request that is being traced."""

    greedy: bool
    unpenalized: Settings | None = None  # its sampling settings but the penalties, if it has any
    draft: Tensors = field(default_factory=dict)  # proposed, and not verified yet
    target: Tensors = field(default_factory=dict)  # from the verify that is under way
    # Each with the CUDA event, or None, that marks when its copies have reached the host.
    events: deque[tuple[Any, Tensors]] = field(default_factory=deque)
    dropped: int = 0


class State:
    """What the taps of one worker process share."""

    def __init__(self) -> None:
        self.untappable: str | None = None  # why this version of vLLM cannot be traced
        self.refusal: str | None = None  # why this engine cannot be traced at all
        self.fault: str | None = None  # what stopped the tracing
        self.runner: Any = None  # set on the one rank that records
        self.sees_target = False
        self.buffers: Tensors = {}  # the selector's last inputs and scores, a row for each request
        self.watched: dict[str, Watched] = {}
        # The rest is of the batch that is being sampled.
        # Each watched request, its row in the batch, and the bounds of its rows of logits.
        self.rows: list[tuple[Watched, int, int, int]] = []
        self.fed = torch.empty(0)  # the token that each row of logits follows
        self.verified_rows = 0  # in the chunks so far
        self.verified_requests = 0

    def in_batch(self, batch: Any) -> list[tuple[int, Watched]]:
        """The watched requests in a batch, each after its row there."""
        requests = []
        for row, request_id in enumerate(batch.req_ids):
            request = self.watched.get(request_id[:ID_LENGTH])
            if request is not None:
                requests.append((row, request))
        return requests


STATE = State()


def _guarded(tap: Callable[..., None], *arguments: Any) -> None:
    """Call a tap, unless one has failed. A failure stops the tracing, and never reaches vLLM."""
    if STATE.fault is None:
        try:
            tap(*arguments)
        except Exception as error:  # whatever it is, the generation must go on
            STATE.fault = f"{tap.__name__}: {type(error).__name__}: {error}"[:_LONGEST_FAULT]
            logging.getLogger("vllm").exception("DFlash2 Lens has stopped tracing")


def _wrap(
    module: str, path: str, leading: tuple[str, ...], after: Callable[..., None], before: Any = None
) -> str | None:
    """Put taps around a method of vLLM. Return why that cannot be done, or None.

    `path` is "Class.method", and `leading` names the parameters with which the method must begin.
    The taps get those arguments: `before(*leading)` and `after(result, *leading)`.
    """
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
        by_keyword = [kwargs.get(parameter) for parameter in leading[len(args) :]]
        leading_values = [*args[: len(leading)], *by_keyword]
        if before is not None:
            _guarded(before, *leading_values)
        result = inner(*args, **kwargs)
        _guarded(after, result, *leading_values)
        return result

    setattr(owner, name, wrapper)
    return None


def _loaded(result: None, runner: Any) -> None:
    """After `load_model`: decide whether this rank records, and if so tap its selector.

    No CUDA graph has been captured yet. A later tap would not be in the graphs.
    """
    # An earlier engine in this process may have left these.
    STATE.runner = None
    STATE.buffers = {}
    STATE.fault = None
    STATE.refusal = STATE.untappable or inspection.unsupported(runner)
    first_rank = import_module("vllm.distributed").get_tensor_model_parallel_rank() == 0
    if STATE.refusal or not first_rank or not runner.is_last_pp_rank:
        return
    speculator = runner.speculator
    STATE.runner = runner
    _tap_selector(speculator)


def _tap_selector(speculator: Any) -> None:
    """Have DFlash2's selector copy its inputs and scores into `STATE.buffers` on every call."""
    backbone = getattr(getattr(speculator, "model", None), "model", None)
    selector = getattr(backbone, "candidate_selector", None)
    if selector is None or len(inspect.signature(selector.forward).parameters) != _SELECTOR_INPUTS:
        return  # the traces then have no lattice, and say so
    shape = (speculator.max_num_reqs, speculator.num_speculative_steps, selector.top_k)
    zeros = functools.partial(torch.zeros, device=speculator.device)
    STATE.buffers = {
        "candidates": zeros(shape, dtype=torch.int64),
        "unary": zeros(shape, dtype=torch.float32),
        "anchor": zeros(shape[0], dtype=torch.int64),
        "scores": zeros((*shape, selector.top_k), dtype=torch.float32),
    }
    call = inspect.unwrap(type(selector).__call__)  # without the tap of an earlier engine

    @functools.wraps(call)
    def tapped(
        module: Any, candidates: Tensor, unary: Tensor, hidden: Tensor, anchor: Tensor
    ) -> Tensor:
        scores = call(module, candidates, unary, hidden, anchor)
        _guarded(_selected, candidates, unary, anchor, scores)
        return scores

    type(selector).__call__ = tapped  # forward hooks never fire on it


def _selected(*tensors: Tensor) -> None:
    """After the selector: copy its tensors, which come in the order of `STATE.buffers`.

    This runs inside the CUDA graph, so it may do nothing but copy into fixed buffers.
    """
    for buffer, tensor in zip(STATE.buffers.values(), tensors, strict=True):
        buffer[: len(tensor)].copy_(tensor)


def _proposing(speculator: Any, batch: Any) -> None:
    """Before `propose`: mark the lattices in the buffers as stale."""
    if STATE.watched and STATE.buffers:
        STATE.buffers["anchor"].fill_(-1)  # a lattice that is not written now can never pair


def _proposed(paths: Tensor, speculator: Any, batch: Any) -> None:
    """After `propose`: keep each watched request's draft until it is verified."""
    if not STATE.watched:
        return
    for row, request in STATE.in_batch(batch):
        position = speculator.sample_pos[row * speculator.num_speculative_steps]
        request.draft = {name: buffer[row].clone() for name, buffer in STATE.buffers.items()}
        request.draft |= {"path": paths[row].clone(), "slot_position": position.clone()}


def _sampling(runner: Any, hidden: Tensor, batch: Any) -> None:
    """Before `sample`: note where the watched requests lie in the batch."""
    STATE.rows = []
    STATE.verified_rows = 0
    STATE.verified_requests = 0
    if STATE.watched and (requests := STATE.in_batch(batch)):
        bounds = batch.cu_num_logits_np.tolist()
        STATE.rows = [(request, row, bounds[row], bounds[row + 1]) for row, request in requests]
        STATE.fed = batch.input_ids[batch.logits_indices]


def _verified(
    result: tuple[Tensor, Tensor, Tensor], sampler: Any, logits: Tensor, q: Any, judged: Tensor
) -> None:
    """After `_verify`: reduce each watched request's logits to a trace's figures, on the device.

    A large batch comes in several chunks, with one call for each.
    """
    processed, tokens, counts = result
    rows_before = STATE.verified_rows
    requests_before = STATE.verified_requests
    STATE.verified_rows += len(logits)
    STATE.verified_requests += len(counts)
    for request, row, low, high in STATE.rows:
        if rows_before <= low < high <= STATE.verified_rows:  # the request is in this chunk
            span = slice(low - rows_before, high - rows_before)
            index = row - requests_before
            last = (counts[index : index + 1].long() - 1).clamp(0, high - low - 1)
            final = tokens[index][last]
            request.target = _reduced(
                request, logits[span], processed[span], judged[span], last, final
            )


def _reduced(
    request: Watched, raw: Tensor, processed: Tensor, judged: Tensor, last: Tensor, final: Tensor
) -> Tensors:
    """The target's figures that a trace keeps of one verify.

    `raw` and `processed` are the logits before and after the sampling settings, `judged` is the
    anchor and the drafts, and `final` is the token sampled in row `last`. Nothing as wide as the
    vocabulary outlives this call, since vLLM has set no memory aside for it.
    """
    logprobs = raw.log_softmax(-1, dtype=torch.float32)
    vocabulary = raw.shape[-1]
    if request.greedy:
        best = processed.argmax(-1, keepdim=True)
    else:
        p = processed.softmax(-1, dtype=torch.float32)

    def figures(ids: Tensor) -> Tensor:
        """p and the log-probability [2, rows, C] of ids [rows, C], for the first rows."""
        rows = len(ids)
        ids = ids.long().clamp(0, vocabulary - 1)
        p_of_ids = (ids == best[:rows]).float() if request.greedy else p[:rows].gather(1, ids)
        return torch.stack([p_of_ids, logprobs[:rows].gather(1, ids)])

    ids = judged[1:, None]  # each slot's draft, after its candidates if there are any
    top = logprobs.topk(min(TOP_TOKENS, vocabulary))
    if "candidates" in request.draft:
        ids = torch.cat([request.draft["candidates"][: len(ids)], ids], dim=1)
    slot_figures = figures(ids)
    kept = {}
    if request.unpenalized is not None and len(ids):
        path = ids[:, -1].long().clamp(0, vocabulary - 1)
        kept["unpenalized"] = probability_of(path, raw[:-1], request.unpenalized)
    return kept | {
        "fed": judged.clone(),  # here a placeholder is -1, whatever token the model was given
        "p": slot_figures[0],
        "logprobs": slot_figures[1],
        "top_ids": top.indices,
        "top_p": figures(top.indices)[0],
        "top_logprobs": top.values,
        "final": figures(final.expand(len(raw), 1))[:, last].flatten(),
    }


def _sampled(result: tuple[Any, ...], runner: Any, hidden: Tensor, batch: Any) -> None:
    """After `sample`: queue an event for each watched request, with its draft and its figures."""
    rows = STATE.rows
    STATE.rows = []
    for request, row, low, high in rows:
        output = result[0]
        count = output.num_sampled[row : row + 1]
        tensors = {
            "fed": STATE.fed[low:high],
            "position": batch.positions[batch.logits_indices[low : low + 1]],
            "count": count,
            "tokens": output.sampled_token_ids[row],
        }
        tensors |= request.draft | request.target
        request.draft = {}
        request.target = {}
        if len(request.events) >= MAX_EVENTS:
            request.dropped += 1
            continue
        # The copies are only queued here; `lens_drain` reads them once they have landed.
        copies = {
            name: tensor.to("cpu", non_blocking=tensor.is_cuda, copy=True)
            for name, tensor in tensors.items()
        }
        landed = torch.cuda.current_stream().record_event() if count.is_cuda else None
        request.events.append((landed, copies))


def _install() -> None:
    """Wrap vLLM's methods. If one that tracing needs is missing or changed, note why."""
    STATE.untappable = (
        _wrap("model_runner", "GPUModelRunner.load_model", ("self",), after=_loaded)
        or _wrap(
            "model_runner",
            "GPUModelRunner.sample",
            ("self", "hidden_states", "input_batch"),
            before=_sampling,
            after=_sampled,
        )
        or _wrap(
            "spec_decode.dflash.speculator",
            "DFlashSpeculator.propose",
            ("self", "input_batch"),
            before=_proposing,
            after=_proposed,
        )
    )
    STATE.refusal = STATE.untappable
    # This one is private to vLLM. Without it a trace only lacks the target's figures.
    problem = _wrap(
        "spec_decode.rejection_sampler",
        "RejectionSampler._verify",
        ("self", "logits", "draft_logits", "draft_sampled"),
        after=_verified,
    )
    STATE.sees_target = problem is None


class Tap:
    """The methods that `collective_rpc` calls in a worker. Ranks that do not record give None."""

    def lens_describe(self) -> dict[str, Any] | None:
        """What the engine runs and what the taps can see, or why it cannot be traced."""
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
        """Start tracing a request. Return False if too many are being traced already.

        For a request with penalties, `unpenalized` has its other sampling settings.
        """
        if STATE.runner is None:
            return None
        if len(STATE.watched) < MAX_REQUESTS:
            STATE.watched[request_id] = Watched(
                greedy, Settings(**unpenalized) if unpenalized else None
            )
        return request_id in STATE.watched

    def lens_drain(self, request_id: str, last: bool) -> dict[str, Any] | None:
        """Hand over a request's events so far.

        Only the `last` call waits for the device, and it ends the watch.
        """
        request = STATE.watched.get(request_id)
        if request is None:
            return None
        if last:
            del STATE.watched[request_id]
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
