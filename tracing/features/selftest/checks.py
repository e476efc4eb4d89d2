"""The checks of the transformers engine. Each gives what it found, or raises `Failed`."""

import itertools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from dflash2.decode import generate
from dflash2.english import counted, in_a_sentence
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

PROMPT = [(37 * i + 11) % 251 for i in range(24)]
SLOTS = 7
# Every accept point once. A wrong rollback shows in the step after it, so one more step follows.
ACCEPT_POINTS = (3, 0, 7, 1, 6, 2, 5, 4, 0)
TOKENS = 1 + sum(ACCEPT_POINTS) + len(ACCEPT_POINTS) + SLOTS
_DRAWS = 1500
_MOST_STANDARD_ERRORS = 4.5


@torch.inference_mode()
def rollback(target: Target, reference: Reference) -> str:
    """Check that after any accept point, the logits are as if the rest was never read."""
    ways = set()
    worst = 0.0
    for copy_and_replay in (False, True):
        state = TargetState(target, (), SLOTS + 1, copy_and_replay)
        state.prefill(torch.tensor(reference.prompt))
        worst = max(worst, _roll_back_everywhere(state, reference, target.config.vocab_size))
        ways.add(_way_of(state))
    return (
        f"accept points 0 to {SLOTS}, {' and '.join(sorted(ways))}; logits within {worst:.1g} "
        f"of their spread (limit {reference.tolerance:.1g})"
    )


def _roll_back_everywhere(state: TargetState, reference: Reference, vocabulary: int) -> float:
    """Take a step for each accept point, and return the largest gap from the reference's logits."""
    answer = reference.answer
    done = 0
    last_event = "the prefill"
    worst = 0.0
    for accepted in ACCEPT_POINTS:
        block = [answer[done], *_drafts(answer, done, accepted, vocabulary)]
        logits, _ = state.verify(torch.tensor(block))
        gap = distance(logits[: accepted + 1], reference.logits[done + 1 : done + accepted + 2])
        if not gap <= reference.tolerance:  # so that NaN fails too
            raise Failed(
                f"{_way_of(state)}, after {last_event} the logits are off by {gap:.2g} of their "
                f"spread, where rounding explains {reference.tolerance:.2g}"
            )
        state.rollback(kept=accepted + 1)
        done += accepted + 1
        last_event = f"accept point {accepted}"
        worst = max(worst, gap)
    return worst


def _way_of(state: TargetState) -> str:
    return "copying the cache" if state.copy_and_replay else "cropping the cache"


def lossless(target: Target, drafter: Drafter, reference: Reference) -> str:
    """Check the whole loop against `generate`, with drafts made to stop at each accept point."""
    script = _ScriptedHead(reference, target.config.vocab_size)
    scripted = assemble(drafter.config, drafter.state_dict())  # it shares the tensors
    scripted.lm_head = script  # type: ignore[assignment]
    hooks = Hooks()
    answer = reference.answer
    done = 0
    ties = 0
    accept_points = set()
    with hooks.attach("start", script.move_to):
        while done < len(answer):  # after a tie, go on from `generate`'s own token
            text = reference.prompt + answer[:done]
            settings = Settings(max_new_tokens=TOKENS - done)
            for commit in generate(target, scripted, text, settings, hooks):
                if commit.path:
                    accept_points.add(commit.accepted)
                same = matching_prefix(commit.emitted, answer[done:])
                done += min(same + 1, len(commit.emitted))
                if same < len(commit.emitted):
                    if not reference.is_tie(reference.logits[done - 1], commit.emitted[same]):
                        raise Failed(f"token {done - 1} is not `generate`'s, and it is no tie")
                    ties += 1
                    break
    if not ties and accept_points != set(range(SLOTS + 1)):
        reached = in_a_sentence(sorted(accept_points))
        raise Failed(f"drafts made for every accept point reached only {reached}")
    points = counted(len(accept_points), "accept point")
    but = f", but for {ties} that rounding decides" if ties else ""
    return f"{len(answer)} tokens equal `generate`'s{but}; {points}"


def tracing(engine: TransformersEngine, prompt: Sequence[int]) -> str:
    """Check that a sampled run is the same traced and untraced, and that its trace is whole."""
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
    return f"{counted(len(trace.steps), 'sampled step')}, the same with tracing off"


@torch.inference_mode()
def sampling(device: torch.device) -> str:
    """Check that with this device's random numbers, rejection sampling gives p whatever q is."""
    p = torch.tensor([0.5, 0.3, 0.15, 0.05], device=device)
    q = p.flip(0)[None]
    ids = torch.arange(len(p), device=device)[None]
    generator = torch.Generator(device).manual_seed(0)
    tokens = []
    for _ in range(_DRAWS):
        path = draw(q, generator)
        draft = Draft(path[0], q, path, ids, path, q, q, q)
        verdict = rejection_sample(
            p.log().expand(2, -1), draft, Settings(temperature=1.0), generator
        )
        tokens.append(torch.where(verdict.accepted > 0, path, verdict.token))
    shares = torch.cat(tokens).cpu().bincount(minlength=len(p)) / _DRAWS
    p = p.cpu()
    standard_error = (p * (1 - p) / _DRAWS).sqrt()
    errors = float(((shares - p).abs() / standard_error).max())
    if not errors <= _MOST_STANDARD_ERRORS:
        raise Failed(f"the draws are {errors:.1f} standard errors from the target's distribution")
    return f"{_DRAWS:,} draws follow the target's distribution, within {errors:.1f} standard errors"


@torch.inference_mode()
def compiling(device: torch.device, dtype: torch.dtype) -> str:
    """Check the compiled functions against eager ones, for a whole block and for the shortest."""
    if not compiled.compiles_on(device):
        raise CheckSkipped(f"nothing is compiled on {device.type} here")

    torch.compiler.reset()  # past its limit of shapes, Dynamo would run the function eagerly
    limit = max(1e-4, 4 * torch.finfo(dtype).eps)
    worst = 0.0
    for slots in (SLOTS, 1):
        for function, inputs in _random_inputs(slots, device, dtype).items():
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


def _random_inputs(
    slots: int, device: torch.device, dtype: torch.dtype
) -> dict[Callable[..., Tensor], tuple[Tensor, ...]]:
    """Arguments for each compiled function, at the published drafter's width."""

    def random(*shape: int) -> Tensor:
        return torch.randn(shape, device=device).to(dtype)

    hidden = PUBLISHED_DRAFTER["hidden_size"]
    taps = PUBLISHED_DRAFTER["conv_kernel_size"]
    groups = hidden // PUBLISHED_DRAFTER["conv_group_size"]
    k = PUBLISHED_DRAFTER["selector_top_k"]
    rank = PUBLISHED_DRAFTER["selector_rank"]
    return {
        convolution.convolve: (
            random(1, 1, slots + 1, hidden),
            random(taps, hidden),
            random(1, 1, slots + 1, taps, groups),
        ),
        selector.pair_scores: (
            random(slots, k),
            random(slots, k, rank),
            random(slots, rank),
            random(slots, k, rank),
        ),
    }


def _drafts(answer: Sequence[int], anchor: int, accepted: int, vocabulary: int) -> list[int]:
    """A block of drafts to follow answer[anchor]: `accepted` right ones, and then wrong ones."""
    ahead = list(answer[anchor + 1 : anchor + 1 + SLOTS])
    ahead += [0] * (SLOTS - len(ahead))
    wrong = [(token + 1) % vocabulary for token in ahead[accepted:]]
    return ahead[:accepted] + wrong


class _ScriptedHead(nn.Module):
    """A stand-in for a drafter's head, with logits so decided that no selector moves off them."""

    def __init__(self, reference: Reference, vocabulary: int) -> None:
        super().__init__()
        self._reference = reference
        self._vocabulary = vocabulary
        self._accept_points = itertools.cycle(ACCEPT_POINTS)
        self._path: list[int] = []

    def move_to(self, position: int) -> None:
        """Choose the drafts of the step at this position, so that they end at the next point."""
        anchor = position - len(self._reference.prompt)
        accepted = next(self._accept_points)
        self._path = _drafts(self._reference.answer, anchor, accepted, self._vocabulary)

    def forward(self, hidden: Tensor) -> Tensor:
        path = torch.tensor(self._path[: len(hidden)], device=hidden.device)
        return 1e4 * nn.functional.one_hot(path, self._vocabulary).to(hidden.dtype)
