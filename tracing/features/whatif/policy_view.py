"""An answer as it would go under a policy, for the viewer of a trace."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dflash2.english import counted
from tracing.features.whatif.lattices import AnswerLattices
from tracing.features.whatif.policies import Policy
from tracing.features.whatif.proposals import ANCHOR
from tracing.features.whatif.simulate import SimulatedStep, chances, steps_of
from tracing.format.tokens import label
from tracing.format.trace import Run, Step, Trace
from tracing.report import view
from tracing.report.view import ViewModel
from tracing.runs.tables.pages import PAGE_STEPS


class PolicyView:
    """A policy's steps along one answer, in the form that the viewer draws.

    `text` is the trace whose answer it is, and need not have its steps.
    """

    def __init__(self, text: Trace, run: Run, policy: Policy, lattices: AnswerLattices) -> None:
        self._policy = policy
        self._words = policy.words(run)
        self._lattices = lattices
        self._steps = list(steps_of(policy, lattices))
        run_under_policy = run.model_copy(
            update={
                "slots": lattices.slots,
                "verify": None,
                "missing": [],
                "dropped": None,
                "selector": run.selector and policy.kind != "no-selector",
            }
        )
        self._text = text.model_copy(
            update={"kind": "replay", "run": run_under_policy, "tokens": lattices.tokens()}
        )

    @cached_property
    def _trace(self) -> Trace:
        """The policy's steps as a trace. It has no scores, which only a page of steps needs."""
        return self._text.model_copy(update={"steps": list(map(self._step, self._steps))})

    def opening(self) -> ViewModel:
        """The view's head and its outline of all steps."""
        opening = view.growing(self._trace, 0)
        count = len(self._steps)
        verified = sum(len(step.proposal.tokens) for step in self._steps) / count
        figures = [
            [f"{len(self._lattices) / count:.2f}", "tokens a step"],
            [f"{verified:.1f}", "drafts verified a step"],
            opening["head"]["figures"][-1],
        ]
        notices = []
        if chances(self._policy, self._lattices) is not None:
            notices.append(
                "These steps use the drafter's best guesses. The run sampled its drafts, so the "
                "table above has the average over all draws instead."
            )
        opening["head"] |= {
            "about": f"{self._policy.spec} ({self._words[0].lower()}{self._words[1:]})",
            "running": False,
            "figures": figures,
            "notices": notices,
        }
        opening["outline"]["lengths"] = [step.length for step in self._steps]
        return opening

    def page(self, number: int) -> ViewModel:
        """One page of steps, with their scores and notes."""
        place = slice(number * PAGE_STEPS, (number + 1) * PAGE_STEPS)
        steps = self._trace.steps[:]
        steps[place] = [self._step(step, scored=True) for step in self._steps[place]]
        page = view.growing_page(self._trace.model_copy(update={"steps": steps}), number)
        for step, note in zip(self._steps[place], page["notes"], strict=True):
            if step.proposal.parents is not None:
                note["tree"] = _edges(
                    step.proposal.tokens, step.proposal.parents, self._anchor(step)
                )
                note["sentence"] = self._tree_sentence(step, note)
            elif step.proposal.looked_up and step.proposal.tokens:
                note["sentence"] = f"These drafts were looked up in the text. {note['sentence']}"
        return page

    def _anchor(self, step: SimulatedStep) -> int:
        return int(self._lattices.text[self._lattices.start + step.row])

    def _step(self, step: SimulatedStep, scored: bool = False) -> Step:
        """A simulated step as a trace's step. Drafts that fit in no lattice stand alone."""
        lattices = self._lattices
        drafts = _shown_branch(step)
        position = lattices.start + step.row
        width = int(lattices.widths[step.row])
        fields: ViewModel
        if step.proposal.looked_up or width == 0 or len(drafts) > width:
            fields = {"path": drafts, "candidates": [[token] for token in drafts] or None}
        else:
            path = self._completed(step.row, drafts)
            fields = {"path": path, "candidates": lattices.in_row(step.row).candidates.tolist()}
            if scored:
                fields |= self._scores(step.row, path)
        return Step.model_construct(
            position=position,
            anchor=self._anchor(step),
            verified=len(drafts),
            accepted=len(step.accepted),
            emitted=lattices.text[position + 1 : position + 1 + step.length].tolist(),
            **fields,
        )

    def _completed(self, row: int, drafts: list[int]) -> list[int]:
        """The drafts, and after them the drafter's own tokens for the slots not verified."""
        drafters_path = self._lattices.path[row, : self._lattices.widths[row]].tolist()
        return drafts + drafters_path[len(drafts) :]

    def _scores(self, row: int, path: list[int]) -> ViewModel:
        """The fields of a step that hold scores, as far as the lattices have them."""
        drafted = self._lattices.in_row(row)
        fields = {}
        if drafted.unary is not None:
            fields["unary"] = _rounded(drafted.unary)
        if drafted.confidence is not None and path == drafted.path.tolist():
            fields["confidence"] = _rounded(drafted.confidence)
        if drafted.transitions is not None and self._policy.kind != "no-selector":
            scores = self._lattices.scores(row)
            # Slot 0 has one predecessor, the anchor.
            fields["scores"] = [_rounded(scores[0, :1]), *map(_rounded, scores[1:])]
            on_path = drafted.candidates == np.array(path)[:, None]
            if on_path[:-1].any(-1).all():  # every predecessor is a candidate
                predecessors = np.append(0, on_path[:-1].argmax(-1))
                fields["walk_scores"] = _rounded(scores[np.arange(len(path)), predecessors])
        return fields

    def _tree_sentence(self, step: SimulatedStep, note: ViewModel) -> str:
        drafts = counted(len(step.proposal.tokens), "draft")
        accepted = str(len(step.accepted))
        if note["cause"] == "all accepted":
            accepted = f"a whole branch of {accepted}"
        wanted = note["wanted"]
        start = f"The target checks this tree of {drafts} at once, and accepts {accepted}."
        if wanted is None or note["cause"] == "stopped":
            return f"{start} {note['sentence']}"
        return f"{start} No branch goes on with “{label(wanted, self._text.tokens[wanted])}”."


def _shown_branch(step: SimulatedStep) -> list[int]:
    """The tokens to draw as the path. In a tree: the accepted nodes, then each first child."""
    tokens = step.proposal.tokens
    parents = step.proposal.parents
    if parents is None:
        return tokens
    nodes = [ANCHOR, *step.accepted]
    while nodes[-1] in parents:
        nodes.append(parents.index(nodes[-1]))
    return [tokens[node] for node in nodes[1:]]


def _edges(tokens: Sequence[int], parents: Sequence[int], anchor: int) -> list[list[int]]:
    """Each node's slot, its parent's token and its own."""
    edges: list[list[int]] = []
    for token, parent in zip(tokens, parents, strict=True):
        if parent == ANCHOR:
            edges.append([0, anchor, token])
        else:
            parents_slot = edges[parent][0]
            edges.append([parents_slot + 1, tokens[parent], token])
    return edges


def _rounded(values: NDArray[np.floating]) -> Any:
    return values.astype(float).round(3).tolist()
