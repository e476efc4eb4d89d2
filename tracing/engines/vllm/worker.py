"""The taps inside a vLLM worker. Importing this installs them; `Tap` is the worker extension.

It may import only torch, vLLM and the standard library. It records the requests that were named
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

MAX_REQUESTS, MAX_EVENTS, TOP_TOKENS = 64, 1024, 5
ID_LENGTH = 45  # vLLM adds a suffix to a request's id
_SPECULATORS = {
    "DFlash2Speculator": "dflash2",
    "DFlashSpeculator": "dflash",
    "DSparkSpeculator": "dspark",
}
_GPU = "vllm.v1.worker.gpu"
Tensors = dict[str, Tensor]


@dataclass
class Watched:
    greedy: bool
    draft: Tensors = field(default_factory=dict)  # proposed, and not verified yet
    target: Tensors = field(default_factory=dict)  # from the verify that is under way
    events: deque[tuple[Any, Tensors]] = field(default_factory=deque)
    dropped: int = 0


class State:
    def __init__(self) -> None:
        self.refusal: str | None = None  # why this engine cannot be traced at all
        self.fault: str | None = None  # what stopped the tracing
        self.runner: Any = None  # set on the one rank that records
        self.sees_target = False
        self.buffers: Tensors = {}
        self.watched: dict[str, Watched] = {}
        self.rows: list[tuple[Watched, int, int, int]] = []  # request, batch row, logit rows
        self.fed = torch.empty(0)
        self.verified_rows = 0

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


def _unsupported(runner: Any) -> str | None:
    config, speculator = runner.vllm_config, runner.speculator
    speculative = config.speculative_config
    if speculator is not None and type(speculator).__name__ not in _SPECULATORS:
        return f"its speculator is {type(speculator).__name__}"
    if speculative is not None and speculative.rejection_sample_method != "standard":
        return f"its rejection_sample_method is {speculative.rejection_sample_method}"
    if getattr(speculative, "enable_adaptive_verification", False):
        return "enable_adaptive_verification is on"
    if getattr(config.parallel_config, "enable_batch_sharded_sampling", False):
        return "enable_batch_sharded_sampling is on"
    return (
        "data_parallel_size is above 1" if config.parallel_config.data_parallel_size > 1 else None
    )


def _loaded(result: None, runner: Any) -> None:
    """After the weights and before any CUDA graph is captured: a later tap would not be in it."""
    STATE.refusal = STATE.refusal or _unsupported(runner)
    first_rank = import_module("vllm.distributed").get_tensor_model_parallel_rank() == 0
    if STATE.refusal or not first_rank or not runner.is_last_pp_rank:
        return
    STATE.runner, speculator = runner, runner.speculator
    if type(speculator).__name__ != "DFlash2Speculator":
        return
    selector = speculator.model.model.candidate_selector
    if len(inspect.signature(selector.forward).parameters) != 4:
        STATE.refusal = f"{type(selector).__name__}.forward has an unknown signature"
        return
    shape = (speculator.max_num_reqs, speculator.num_speculative_steps, selector.top_k)
    zeros = functools.partial(torch.zeros, device=speculator.device)
    STATE.buffers = {
        "candidates": zeros(shape, dtype=torch.int64),
        "unary": zeros(shape, dtype=torch.float32),
        "anchor": zeros(shape[0], dtype=torch.int64),
        "scores": zeros((*shape, selector.top_k), dtype=torch.float32),
    }
    call = type(selector).__call__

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
    STATE.rows, STATE.verified_rows = [], 0
    if STATE.watched and (found := STATE.in_batch(batch)):
        bounds = batch.cu_num_logits_np.tolist()
        STATE.rows = [(request, row, bounds[row], bounds[row + 1]) for row, request in found]
        STATE.fed = batch.input_ids[batch.logits_indices]


def _verified(result: tuple[Tensor, Tensor, Tensor], sampler: Any, logits: Tensor) -> None:
    """Reduce the target's logits on the device. A large batch comes in several chunks."""
    offset = STATE.verified_rows
    STATE.verified_rows += len(logits)
    for request, _, low, high in STATE.rows:
        if not offset <= low < high <= STATE.verified_rows:
            continue
        raw, processed = (x[low - offset : high - offset].float() for x in (logits, result[0]))
        logprobs, columns = raw.log_softmax(-1), torch.arange(raw.shape[-1], device=raw.device)
        greedy = request.greedy
        p = (
            (columns == processed.argmax(-1, keepdim=True)).float()
            if greedy
            else processed.softmax(-1)
        )
        ids = STATE.fed[low + 1 : high, None].long()
        if "candidates" in request.draft:
            ids = torch.cat([request.draft["candidates"][: len(ids)], ids], dim=1)
        ids, top = ids.clamp(0, len(columns) - 1), logprobs.topk(min(TOP_TOKENS, len(columns)))
        request.target = {
            "p": p[:-1].gather(1, ids),
            "logprobs": logprobs[:-1].gather(1, ids),
            "top_ids": top.indices,
            "top_p": p.gather(1, top.indices),
            "top_logprobs": top.values,
            "rows": torch.stack([p, logprobs]),
        }


def _sampled(result: tuple[Any, ...], runner: Any, hidden: Tensor, batch: Any) -> None:
    rows, STATE.rows = STATE.rows, []
    for request, row, low, high in rows:
        count, tokens = result[0].num_sampled[row : row + 1], result[0].sampled_token_ids[row]
        tensors, request.draft, request.target = request.draft | request.target, {}, {}
        if "rows" in tensors:
            last = (count.long() - 1).clamp(0, high - low - 1)
            final = tokens[last].long().clamp(0, tensors["rows"].shape[-1] - 1)
            tensors["final"] = tensors.pop("rows")[:, last, final][:, 0]
        position = batch.positions[batch.logits_indices[low : low + 1]]
        tensors |= {
            "fed": STATE.fed[low:high],
            "position": position,
            "count": count,
            "tokens": tokens,
        }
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
    STATE.refusal = (
        _wrap(runner, "GPUModelRunner.load_model", ("self",), _loaded)
        or _wrap(runner, "GPUModelRunner.sample", sample, _sampled, _sampling)
        or _wrap(
            speculator, "DFlashSpeculator.propose", ("self", "input_batch"), _proposed, _proposing
        )
    )
    # This one is private to vLLM. Without it a trace only lacks the target's figures.
    STATE.sees_target = not _wrap(
        verifier, "RejectionSampler._verify", ("self", "logits"), _verified
    )


class Tap:
    """Methods for `collective_rpc`. Ranks that do not record give None."""

    def lens_describe(self) -> dict[str, Any] | None:
        if problem := STATE.refusal or STATE.fault:
            return {"refusal": f"vLLM {vllm.__version__} cannot be traced: {problem}."}
        if (runner := STATE.runner) is None:
            return None
        config, speculator = runner.vllm_config, runner.speculator
        speculative, device = config.speculative_config, runner.device

        def model(one: Any) -> dict[str, Any]:
            dtype = str(one.dtype).removeprefix("torch.")
            return {
                "name": one.model,
                "revision": one.revision,
                "dtype": dtype,
                "quantization": one.quantization,
            }

        found = {
            "vllm": vllm.__version__,
            "target": model(config.model_config),
            "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
            "context": config.model_config.max_model_len,
            "sees_target": STATE.sees_target,
            "engine_args": {
                "enforce_eager": config.model_config.enforce_eager,
                "enable_prefix_caching": config.cache_config.enable_prefix_caching,
                "kv_cache_dtype": getattr(speculative, "kv_cache_dtype", None)
                or config.cache_config.cache_dtype,
                "tensor_parallel_size": config.parallel_config.tensor_parallel_size,
            },
        }
        if speculator is None:
            return found
        return found | {
            "method": _SPECULATORS[type(speculator).__name__],
            "drafter": model(speculative.draft_model_config),
            "slots": speculative.num_speculative_tokens,
            "draft_sampling": speculative.draft_sample_method,
            "is_neox_style": getattr(
                speculative.draft_model_config.hf_config, "is_neox_style", True
            ),
        }

    def lens_watch(self, request_id: str, greedy: bool) -> bool | None:
        """False if too many requests are being traced already."""
        if STATE.runner is None:
            return None
        if len(STATE.watched) < MAX_REQUESTS:
            STATE.watched[request_id] = Watched(greedy)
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
