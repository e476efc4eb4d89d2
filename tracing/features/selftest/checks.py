"""The checks of the transformers engine. Each gives what it found, or raises `Failed`."""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from dflash2.decode import generate
from dflash2.hooks import Hooks
from dflash2.loading.checkpoint import assemble
from dflash2.model import compiled, convolution, selector
from dflash2.model.drafter import Drafter
from dflash2.model.target import Target
from dflash2.proposers.interface import Draft
from dflash2.rollback import TargetState
from dflash2.sampling import draw
from dflash2.settings import Settings
from dflash2.verification import rejection_sample
from tracing.engines.pytorch import TransformersEngine
from tracing.engines.recording import record_prompt
from tracing.features.selftest.outcome import CheckSkipped, Failed
from tracing.features.selftest.reference import Reference, distance
from tracing.features.selftest.shapes import PUBLISHED_DRAFTER
from tracing.format.consistency import matching_prefix
from tracing.format.files import parse
from tracing.format.trace import Prompt, dumps

PROMPT, SLOTS = [(37 * i + 11) % 251 for i in range(24)], 7
ACCEPT_POINTS = (3, 0, 7, 1, 6, 2, 5, 4, 0)  # each of them; the last step shows the one before it
TOKENS = 1 + sum(ACCEPT_POINTS) + len(ACCEPT_POINTS) + SLOTS
_DRAWS, _STANDARD_ERRORS = 1500, 4.5


@torch.inference_mode()
def rollback(target: Target, reference: Reference) -> str:
    """After any accept point, the logits must be those of a model that never saw the rest."""
    answer, ways, worst = reference.answer, set(), 0.0
    for copy_and_replay in (False, True):
        state, done, before = TargetState(target, (), SLOTS + 1, copy_and_replay), 0, "the prefill"
        state.prefill(torch.tensor(reference.prompt))
        for accepted in ACCEPT_POINTS:
            block = [answer[done], *_drafts(answer, done, accepted, target.config.vocab_size)]
            logits = state.verify(torch.tensor(block))[0][: accepted + 1]
            gap = distance(logits, reference.logits[done + 1 : done + accepted + 2])
            way = "copying the cache" if state.copy_and_replay else "cropping the cache"
            if not gap <= reference.tolerance:
                raise Failed(
                    f"{way}, after {before} the logits are off by {gap:.2g} of their spread, "
                    f"where rounding explains {reference.tolerance:.2g}"
                )
            state.rollback(kept=accepted + 1)
            done, before, worst = done + accepted + 1, f"accept point {accepted}", max(worst, gap)
        ways.add(way)
    return (
        f"accept points 0 to {SLOTS}, {' and '.join(sorted(ways))}; logits within {worst:.1g} "
        f"of their spread (limit {reference.tolerance:.1g})"
    )


def lossless(target: Target, drafter: Drafter, reference: Reference) -> str:
    """The whole loop against `generate`, with drafts made to stop at each accept point in turn."""
    script, hooks = _ScriptedHead(reference, target.config.vocab_size), Hooks()
    scripted = assemble(drafter.config, drafter.state_dict())  # it shares the tensors
    scripted.lm_head = script  # type: ignore[assignment]
    answer, done, ties, seen = reference.answer, 0, 0, set()
    with hooks.attach("start", script.move_to):
        while done < len(answer):  # after a tie, go on from `generate`'s own token
            text, settings = (
                reference.prompt + answer[:done],
                Settings(max_new_tokens=TOKENS - done),
            )
            for commit in generate(target, scripted, text, settings, hooks):
                seen |= {commit.accepted} if commit.path else set()
                same = matching_prefix(commit.emitted, answer[done:])
                done += min(same + 1, len(commit.emitted))
                if same < len(commit.emitted):
                    if not reference.is_tie(reference.logits[done - 1], commit.emitted[same]):
                        raise Failed(f"token {done - 1} is not `generate`'s, and it is no tie")
                    ties += 1
                    break
    if not ties and seen != set(range(SLOTS + 1)):
        raise Failed(f"drafts made for every accept point reached only {sorted(seen)}")
    but = f", but for {ties} that rounding decides" * bool(ties)
    return f"{len(answer)} tokens equal `generate`'s{but}; {len(seen)} accept points"


def tracing(engine: TransformersEngine, prompt: Sequence[int]) -> str:
    """A sampled run is the same traced and untraced, and its trace is whole."""
    settings = Settings(temperature=0.8, top_k=20, top_p=0.95, max_new_tokens=24)
    asked = Prompt(text="", rendered="", token_ids=list(prompt))
    trace = parse(dumps(record_prompt(engine, asked, settings)))
    if trace.status == "cancelled":  # by Ctrl-C, which is no fault of the machine's
        raise KeyboardInterrupt
    if trace.status == "failed":
        raise Failed(trace.run.error)
    if trace.output.token_ids != engine.answer([asked], [settings], 1)[0].token_ids:
        raise Failed("the same seed gives other tokens with tracing off")
    if not all(step.unary and torch.tensor(step.unary).isfinite().all() for step in trace.steps):
        raise Failed("the drafter's logits are missing or not finite")
    if not all(step.timings and step.timings["verify"] > 0 for step in trace.steps):
        raise Failed("a step has no timings")
    return f"{len(trace.steps)} sampled steps, the same with tracing off"


@torch.inference_mode()
def sampling(device: torch.device) -> str:
    """With this device's random numbers, rejection sampling must give p, whatever q is."""
    p = torch.tensor([0.5, 0.3, 0.15, 0.05], device=device)
    q, ids = p.flip(0)[None], torch.arange(len(p), device=device)[None]
    generator, tokens = torch.Generator(device).manual_seed(0), []
    for _ in range(_DRAWS):
        path = draw(q, generator)
        draft = Draft(path[0], q, path, ids, path, q, q, q)
        verdict = rejection_sample(
            p.log().expand(2, -1), draft, Settings(temperature=1.0), generator
        )
        tokens.append(torch.where(verdict.accepted > 0, path, verdict.token))
    shares, p = torch.cat(tokens).cpu().bincount(minlength=len(p)) / _DRAWS, p.cpu()
    errors = float(((shares - p).abs() / (p * (1 - p) / _DRAWS).sqrt()).max())
    if not errors <= _STANDARD_ERRORS:
        raise Failed(f"the draws are {errors:.1f} standard errors from the target's distribution")
    return f"{_DRAWS:,} draws follow the target's distribution, within {errors:.1f} standard errors"


@torch.inference_mode()
def compiling(device: torch.device, dtype: torch.dtype) -> str:
    """At the published width, for a whole block and for the shortest."""
    if not compiled.compiles_on(device):
        raise CheckSkipped(f"nothing is compiled on {device.type} here")

    torch.compiler.reset()  # past its limit of shapes, Dynamo would run the function eagerly

    def random(*shape: int) -> Tensor:
        return torch.randn(shape, device=device).to(dtype)

    names = (
        "hidden_size",
        "conv_kernel_size",
        "conv_group_size",
        "selector_top_k",
        "selector_rank",
    )
    hidden, taps, group, k, rank = (PUBLISHED_DRAFTER[name] for name in names)
    limit, worst = max(1e-4, 4 * torch.finfo(dtype).eps), 0.0
    for s in (SLOTS, 1):
        rows = random(1, 1, s + 1, hidden), random(taps, hidden)
        cases = {
            convolution.convolve: (*rows, random(1, 1, s + 1, taps, hidden // group)),
            selector.pair_scores: (
                random(s, k),
                random(s, k, rank),
                random(s, rank),
                random(s, k, rank),
            ),
        }
        for function, inputs in cases.items():
            eager = function.__wrapped__(*inputs)  # type: ignore[attr-defined]
            gap = distance(function(*inputs), eager.float().cpu())
            if reason := compiled.FAILURES.get(function.__name__):
                raise CheckSkipped(f"compiling failed, so the drafter runs eagerly: {reason}")
            if not gap <= limit:
                raise Failed(
                    f"compiled, {function.__name__} is off by {gap:.2g} of its spread. "
                    "DFLASH2_COMPILE=0 turns compiling off."
                )
            worst = max(worst, gap)
    return f"the convolution and the selector agree within {worst:.1g} (limit {limit:.1g})"


def _drafts(answer: Sequence[int], anchor: int, accepted: int, vocabulary: int) -> list[int]:
    """After answer[anchor], so many right drafts, and then wrong ones."""
    ahead = [*answer[anchor + 1 :], *[0] * SLOTS][:SLOTS]
    return [(token + (slot >= accepted)) % vocabulary for slot, token in enumerate(ahead)]


class _ScriptedHead(nn.Module):
    """In place of a drafter's head: logits so decided that no selector moves off them."""

    def __init__(self, reference: Reference, vocabulary: int) -> None:
        super().__init__()
        self._reference, self._vocabulary = reference, vocabulary
        self._points, self._path = itertools.cycle(ACCEPT_POINTS), list[int]()

    def move_to(self, position: int) -> None:
        anchor, answer = position - len(self._reference.prompt), self._reference.answer
        self._path = _drafts(answer, anchor, next(self._points), self._vocabulary)

    def forward(self, hidden: Tensor) -> Tensor:
        path = torch.tensor(self._path[: len(hidden)], device=hidden.device)
        return 1e4 * nn.functional.one_hot(path, self._vocabulary).to(hidden.dtype)
