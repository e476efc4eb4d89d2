"""The Learn tour: chapters over the bundled traces. Every figure in it is read from them."""

from collections.abc import Callable
from typing import Any

from tracing.analysis.statistics import summarize
from tracing.bundled import published
from tracing.bundled.gallery import example
from tracing.figures.blocks import Block, table
from tracing.figures.view import ViewModel, whole
from tracing.format.trace import Step, Trace
from tracing.tables.outcomes import Outcome, outcomes
from tracing.tables.paged_trace import PagedTrace
from tracing.tables.trace_set import open_set

Speeds = tuple[float, float]  # tokens a second: plain, and speculative


def best_step(trace: Trace, merit: Callable[[Step, Outcome], Any]) -> int:
    merits = [merit(*pair) for pair in zip(trace.steps, outcomes(trace), strict=True)]
    return merits.index(max(merits))


def telling_step(trace: Trace) -> int:
    """A step with a bit of everything: accepted drafts, a rescue, and a rejection to explain."""
    return best_step(
        trace,
        lambda step, o: (
            1 < step.accepted < step.verified - 1 and step.verified == trace.run.slots,
            bool(o.rescues),
            o.wanted_rank is not None and o.wanted_rank <= 6,
            step.accepted,
        ),
    )


def _open_choice(step: Step, outcome: Outcome) -> tuple[bool, float]:
    """A slot 0 where p and q differ, and the candidates hold most of p."""
    if not step.p or not step.q:
        return False, 0.0
    p, q = step.p[0], step.q[0]
    return sum(p) > 0.8 and max(p) < 0.6, sum(abs(a - b) for a, b in zip(p, q, strict=True))


def tour(speeds: Speeds | None = None) -> ViewModel:
    names = ("plain", "arithmetic", "rescue", "sampling")
    plain, main, rescue, sampled = map(example, names)
    at, summary = telling_step(main), summarize(open_set(main))
    slots, k = main.run.slots, main.run.drafter_settings["selector_top_k"]
    taps = main.run.drafter_settings["conv_kernel_size"]
    rescued = best_step(
        rescue, lambda step, o: (len(o.rescues), o.cause != "stopped", step.accepted)
    )

    def chapter(
        title: str, text: str, trace: str = "arithmetic", step: int = at, **more: Any
    ) -> ViewModel:
        return {"title": title, "text": text, "trace": trace, "step": step, **more}

    chapters = [
        chapter(
            "Why decoding is slow",
            "A language model reads all its weights to write one token, and cannot start the next "
            f"before that is done. This answer took {len(plain.steps)} more such passes.",
            "plain",
            min(8, len(plain.steps) - 1),
        ),
        chapter(
            "Draft a block at once",
            f"A small drafter gets the last token, called the anchor, and {slots} masks. One pass "
            "fills them all, using the target's own hidden states for the text so far.",
            phase="block",
        ),
        chapter(
            "Candidates",
            f"Each slot keeps its {k} best tokens, and the top few are shown. A slot does not "
            "know what its neighbour will pick, so the top row often reads as nonsense.",
            phase="candidates",
        ),
        chapter(
            "What the convolution lets a slot see",
            "Attention lets every row see the whole block. The convolution adds a short cut: in "
            f"every layer, each row is mixed with the {'row' if taps == 2 else f'{taps - 1} rows'} "
            "just before it. It passes on hidden states, not picks.",
            phase="block",
            taps=taps,
        ),
        chapter(
            "Transition scores",
            "The selector scores every pair of candidates in neighbouring slots: how well does "
            "this token follow that one? Click a candidate to see its edges.",
            phase="scores",
        ),
        chapter(
            "The walk",
            "From the anchor, take the best edge, slot after slot, and never look back. The path "
            "leaves the top row where another token fits the previous pick better.",
            phase="walk",
        ),
        chapter(
            "The verify",
            "The target reads the whole path in one pass. It accepts drafts up to the first that "
            "it would not have written, and there it gives its own token. Press Play to watch.",
        ),
        chapter(
            "Exercise: guess the accept point",
            "Read the text so far and the drafted path. How many drafts will be accepted?",
            "rescue",
            rescued,
            guess=True,
        ),
        chapter(
            "Why the output is unchanged",
            "When sampling, a draft from q is accepted with probability min(1, p / q), and a "
            "rejected one is replaced from what is left of p. Draw many times: the results follow "
            "p, not q.",
            "sampling",
            best_step(sampled, _open_choice),
            sampler=True,
        ),
        chapter(
            "When it pays",
            f"The same answer took {summary.steps} passes instead of {len(plain.steps)}. But each "
            f"pass now reads {slots + 1} tokens, and drafting takes time too. A GPU reads a block "
            "almost as fast as one token; a CPU may not.",
            table=_speeds(plain, main, speeds),
        ),
    ]
    return {
        "chapters": chapters,
        "traces": {name: whole(PagedTrace(open_set(example(name)))) for name in names},
    }


def _speeds(plain: Trace, drafted: Trace, speeds: Speeds | None) -> Block:
    before, after = (
        summarize(open_set(trace)).tokens_per_second or 1.0 for trace in (plain, drafted)
    )
    rows = [
        ("Qwen3.8-27B on an H200, one request", f"{published.SPEED_UP[1]:.2f}×", "published"),
        ("Qwen3.8-27B on an H200, 32 requests", f"{published.SPEED_UP[32]:.2f}×", "published"),
        (
            f"The demo pair on the {plain.run.device.upper()} that recorded it",
            f"{after / before:.2f}×",
            "these traces",
        ),
        ("This computer", f"{speeds[1] / speeds[0]:.2f}×", "measured just now")
        if speeds
        else ("This computer", "–", "not timed"),
    ]
    note = "The last two rows are from a plain PyTorch loop, and say little about a server."
    return table("", note, ("Where", "Speed over plain decoding", "Source"), rows)
