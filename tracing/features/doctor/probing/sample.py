"""The few traces that a probe works on, and what its messages call them."""

from dataclasses import dataclass
from pathlib import Path

from dflash2.english import in_a_sentence
from dflash2.errors import UserError
from tracing.features.doctor.experiment import SCORED_TOKENS
from tracing.features.doctor.probing.answers import ENOUGH_TOKENS, can_be_scored
from tracing.format.files import traces_in
from tracing.format.trace import Trace
from tracing.runs.sameness import same_pair
from tracing.runs.tables.trace_set import TraceSet
from tracing.runs.trace_names import trace_name
from tracing.stats.summary import length_by_trace

_MOST_TRACES = 4


@dataclass(frozen=True)
class Sample:
    """Some traces of a set."""

    whole: TraceSet
    by_number: dict[int, Trace]  # the worst first

    @classmethod
    def worst_of(cls, traces: TraceSet) -> "Sample":
        """The worst few traces of one block drafter. Loops are passed over, unless all are."""
        ranked = _worst_first(traces)
        if not ranked and any(header.run.is_own_method for header in traces.headers):
            raise UserError(
                "A probe tries other settings of a DFlash2, DFlash or DSpark checkpoint, and knows "
                "none of your own method's. If the method wraps such a drafter, trace that drafter "
                "alone, and probe that trace."
            )
        if not ranked:
            raise UserError(
                "A probe needs a trace of DFlash2, DFlash or DSpark with at least one step."
            )
        worst = ranked[0]
        chosen = {}
        for number in ranked:
            header = traces.headers[number]
            if header.loops or not same_pair(header.run, traces.headers[worst].run):
                continue
            trace = traces.load(number)
            if trace.redacted or can_be_scored(trace):  # a redacted one is refused, not hidden
                chosen[number] = trace
            if len(chosen) == _MOST_TRACES:
                break
        return cls(traces, chosen or {worst: traces.load(worst)})

    @property
    def traces(self) -> list[Trace]:
        return list(self.by_number.values())

    @property
    def is_whole_set(self) -> bool:
        return len(self.by_number) == len(self.whole)

    def only(self, number: int) -> "Sample":
        return Sample(self.whole, {number: self.by_number[number]})

    def names(self) -> str:
        """The traces' files, the worst first."""
        if len(self.whole) == 1:
            return "your answer"
        return in_a_sentence(trace_name(self.whole, number) for number in self.by_number)

    def scored_part(self) -> str:
        """In words, the text that the search scores."""
        words = self.names()
        if any(len(trace.output.token_ids) > SCORED_TOKENS + 1 for trace in self.traces):
            words = f"the last {SCORED_TOKENS} tokens of {words}"
        if not self.is_whole_set:
            words += f" (the worst {len(self.by_number)} of the {len(self.whole)} traces)"
        return words

    def place(self) -> Path | None:
        """The file or the folder that holds these traces and no others, if there is one."""
        paths = [self.whole.path(number) for number in self.by_number]
        first = paths[0]
        if first is None or len(paths) == 1:
            return first
        return first.parent if set(paths) == set(traces_in(first.parent)) else None


def _worst_first(traces: TraceSet) -> list[int]:
    """The numbers of the traces with a block drafter's steps, by rising acceptance length.

    A few steps can be poor by chance, so short answers come after the others, the longest first.
    Last come those that a probe cannot use: loops, and redacted or ablated traces.
    """
    lengths = length_by_trace(traces)
    ranks = {}
    for number, header in enumerate(traces.headers):
        if header.steps and header.run.drafts_blocks:
            refused = bool(header.redaction or header.run.ablation)
            tokens_short = max(0, ENOUGH_TOKENS - header.tokens)
            ranks[number] = (refused, header.loops, tokens_short, lengths[number])
    return sorted(ranks, key=lambda number: ranks[number])
