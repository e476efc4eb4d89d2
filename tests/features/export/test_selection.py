"""Which traces of a large set go into its page."""

from tests import builders
from tracing.features.export.selection import selection, selection_report
from tracing.runs.tables.trace_set import open_set


def test_a_tagged_sets_chosen_traces_are_listed_by_their_tokens_a_step():
    traces = [builders.trace(builders.lengths([n % 7]), prompt=(n,)) for n in range(14)]
    for number, trace in enumerate(traces[1:]):  # the first has no tags
        trace.prompt.tags = {"topic": "ab"[number % 2], "language": "xyz"[number % 3]}
    opened = open_set(traces)
    chosen, _ = selection_report(opened, selection(opened))
    columns = ["#", "Prompt", "topic", "language", "Tokens a step", "Steps"]
    assert chosen["columns"] == [*columns, "Place, from the lowest"]
    lengths = [row[4] for row in chosen["rows"]]
    assert (lengths[0], lengths[-1]) == (1, 7)
    assert lengths == sorted(lengths)
