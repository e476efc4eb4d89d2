"""The pairing of vLLM's events, for cases that the real engine does not give on demand."""

import pytest

from tests.builders import RUN
from tracing.engines.interface import TracingLost
from tracing.engines.vllm.assembly import assemble
from tracing.format.trace import Run

EVENT = {
    "position": [3],
    "slot_position": 4,
    "anchor": 9,
    "fed": [9, 2, 3],
    "path": [2, 3],
    "count": [2],
    "tokens": [2, 7, -1],
    "candidates": [[1, 2], [3, 4]],
    "unary": [[0.0, 1.0], [1.0, 0.0]],
    "scores": [[[0.1, 1.1], [0.1, 1.1]], [[1.2, 0.2], [1.3, 0.3]]],
}


def advances(*events, **more):
    report = {"tokens": [9, 2, 7], "finish": "length", "events": list(events)} | more
    return list(assemble(Run(**RUN), [1, 2, 3], [report]))


def test_an_unsorted_lattice_is_sorted_with_its_scores():
    step = advances(EVENT | {"count": [0]}, EVENT)[1].step
    assert (step.candidates, step.accepted, step.emitted) == ([[2, 1], [3, 4]], 1, [2, 7])
    assert step.scores == [[[1.1, 0.1]], [[1.3, 0.3], [1.2, 0.2]]]
    assert step.walk_scores == [[1.1, 0.1], [1.3, 0.3]]


@pytest.mark.parametrize(
    "stale",
    [{"slot_position": 2}, {"anchor": -1}, {"path": [2, 4]}, {"candidates": [[1, 5], [3, 4]]}],
)
def test_a_draft_that_does_not_pair_gives_no_lattice(stale):
    advance = advances(EVENT | stale)[1]
    assert (advance.step.path, advance.step.candidates, advance.run) == (
        [2, 3],
        None,
        {"dropped": 1},
    )


def test_fewer_slots_may_be_verified_than_drafted():
    step = advances(EVENT | {"fed": [9, 2]})[1].step
    assert (step.path, step.verified) == ([2, 3], 1)


def test_dropped_or_foreign_events_end_the_trace_with_the_count():
    with pytest.raises(TracingLost, match="dropped 4 steps") as lost:
        advances(dropped=4)
    assert lost.value.rest == [2, 7]
    with pytest.raises(TracingLost, match="does not match the output"):
        advances(EVENT | {"tokens": [2, 8, -1]})
