"""An answer as it would go under a policy, for the viewer of a trace."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tracing.features.whatif.lattices import AnswerLattices
from tracing.features.whatif.policies import Policy
from tracing.features.whatif.simulate import SimulatedStep, chances, steps_of
from tracing.format.tokens import label
from tracing.format.trace import Run, Step, Trace
from tracing.report import view
from tracing.report.view import ViewModel
from tracing.runs.tables.pages import PAGE_STEPS


class PolicyView:
    """`text` is the trace whose answer it is, and need not have its steps."""

    def __init__(self, text: Trace, run: Run, policy: Policy, lattices: AnswerLattices) -> None:
        self._policy, self._lattices = policy, lattices
        self._steps = list(steps_of(policy, lattices))
        how: ViewModel = {"slots": lattices.slots, "verify": None, "missing": [], "dropped": None}
        how["selector"] = run.selector and policy.kind != "no-selector"
        own = {"kind": "replay", "run": run.model_copy(update=how), "tokens": lattices.tokens()}
        self._text = text.model_copy(update=own)

    @cached_property
    def _trace(self) -> Trace:
        """With no scores, which only a page needs."""
        return self._text.model_copy(update={"steps": list(map(self._step, self._steps))})

    def opening(self) -> ViewModel:
        """Its head and its outline."""
        found, count = view.growing(self._trace, 0), len(self._steps)
        verified = sum(len(step.proposal.tokens) for step in self._steps) / count
        figures = [[f"{len(self._lattices) / count:.2f}", "tokens a step"]]
        figures += [[f"{verified:.1f}", "drafts verified a step"], found["head"]["figures"][-1]]
        sampled = chances(self._policy, self._lattices) is not None
        notice = "This is drawn with greedy drafts. The table has the mean with sampled ones."
        own = {"about": f"{self._policy.spec}: {self._policy.words}", "running": False}
        found["head"] |= own | {"figures": figures, "notices": [notice] * sampled}
        found["outline"]["lengths"] = [step.length for step in self._steps]
        return found

    def page(self, number: int) -> ViewModel:
        place = slice(number * PAGE_STEPS, (number + 1) * PAGE_STEPS)
        steps = self._trace.steps[:]
        steps[place] = [self._step(step, scored=True) for step in self._steps[place]]
        found = view.growing_page(self._trace.model_copy(update={"steps": steps}), number)
        for step, note in zip(self._steps[place], found["notes"], strict=True):
            if step.proposal.parents is not None:
                note["tree"] = _edges(
                    step.proposal.tokens, step.proposal.parents, self._anchor(step)
                )
                note["sentence"] = self._tree_sentence(step, note)
            elif step.proposal.looked_up and step.proposal.tokens:
                note["sentence"] = f"These drafts were looked up in the text. {note['sentence']}"
        return found

    def _anchor(self, step: SimulatedStep) -> int:
        return int(self._lattices.text[self._lattices.start + step.row])

    def _step(self, step: SimulatedStep, scored: bool = False) -> Step:
        lattices, row, drafts = self._lattices, step.row, _shown_branch(step)
        position, width = lattices.start + row, int(lattices.widths[row])
        fields: ViewModel = {"path": drafts, "candidates": [[token] for token in drafts] or None}
        if not step.proposal.looked_up and len(drafts) <= width > 0:
            fields = {"path": self._completed(row, drafts)}
            fields["candidates"] = lattices.candidates[row, :width].tolist()
            fields |= self._numbers(row, fields["path"]) if scored else {}
        return Step.model_construct(
            position=position,
            anchor=self._anchor(step),
            verified=len(drafts),
            accepted=len(step.accepted),
            emitted=lattices.text[position + 1 : position + 1 + step.length].tolist(),
            **fields,
        )

    def _completed(self, row: int, drafts: list[int]) -> list[int]:
        """With the slots that are not verified, as the drafter would go on."""
        own = self._lattices.path[row, : self._lattices.widths[row]].tolist()
        return drafts + own[len(drafts) :]

    def _numbers(self, row: int, path: list[int]) -> ViewModel:
        lattices, found = self._lattices, {}
        if lattices.unary is not None:
            found["unary"] = _rounded(lattices.unary[row, : len(path)])
        if lattices.confidence is not None and path == lattices.path[row, : len(path)].tolist():
            found["confidence"] = _rounded(lattices.confidence[row, : len(path)])
        if lattices.transitions is not None and self._policy.kind != "no-selector":
            first, *rest = scores = lattices.scores(row)
            found["scores"] = [_rounded(first[:1]), *map(_rounded, rest)]
            listed = lattices.candidates[row, : len(path)] == np.array(path)[:, None]
            if listed[:-1].any(-1).all():
                before = np.append(0, listed[:-1].argmax(-1))
                found["walk_scores"] = _rounded(scores[np.arange(len(path)), before])
        return found

    def _tree_sentence(self, step: SimulatedStep, note: ViewModel) -> str:
        nodes, count, wanted = len(step.proposal.tokens), len(step.accepted), note["wanted"]
        start = f"One pass verifies this tree of {nodes} nodes, and accepts {count}."
        if wanted is None or note["cause"] == "stopped":
            return f"{start} {note['sentence']}"
        return f"{start} No branch goes on with “{label(wanted, self._text.tokens[wanted])}”."


def _shown_branch(step: SimulatedStep) -> list[int]:
    """The accepted nodes, and from there each node's first child."""
    tokens, parents, nodes = step.proposal.tokens, step.proposal.parents, [-1, *step.accepted]
    if parents is None:
        return tokens
    while nodes[-1] in parents:
        nodes.append(parents.index(nodes[-1]))
    return [tokens[node] for node in nodes[1:]]


def _edges(tokens: Sequence[int], parents: Sequence[int], anchor: int) -> list[list[int]]:
    """Each node's slot, its parent's token and its own."""
    edges: list[list[int]] = []
    for token, parent in zip(tokens, parents, strict=True):
        edges.append(
            [0, anchor, token] if parent < 0 else [edges[parent][0] + 1, tokens[parent], token]
        )
    return edges


def _rounded(values: NDArray[np.floating]) -> Any:
    return values.astype(float).round(3).tolist()
