"""A few steps as a small page for a post. It has no charts, and little of the text round them."""

from tracing.report import bundle
from tracing.report.view import ViewModel, encode, head, one_step, outline
from tracing.runs.tables.paged_trace import PagedTrace

# The most characters that are kept of the prompt, of the answer before the steps, and of a notice.
MOST_CHARACTERS = 300
_STYLES = ("base", "terms", "viewer", "embed")


def small_page(trace: PagedTrace, chosen: range) -> str:
    """One self-contained HTML page that shows the chosen steps, under their own numbers."""
    whole_head = head(trace)
    content = {
        "about": whole_head["about"],
        "prompt": _end_of(whole_head["prompt"]),
        "notices": [_start_of(notice) for notice in whole_head["notices"]],
        "stepCount": trace.header.steps,
        "first": chosen.start,
        "outline": _outline_of(trace, chosen),
        "steps": [_without_inside(one_step(trace, index)) for index in chosen],
    }
    return bundle.small_document("a few steps", "embed/embed.js", encode(content), _STYLES)


def _outline_of(trace: PagedTrace, chosen: range) -> ViewModel:
    """The outline of the chosen steps, with the end of the answer before them as its prefill."""
    whole = outline(trace)
    earlier = "".join(text for texts in whole["texts"][: chosen.start] for text in texts)
    part = {"first": 0, "prefill": _end_of(whole["prefill"] + earlier)}
    for name in ("lengths", "causes", "texts", "sources"):
        part[name] = whole[name][chosen.start : chosen.stop]
    return part


def _without_inside(shown: ViewModel) -> ViewModel:
    (note,) = shown["page"]["notes"]
    note["inside"] = None
    return shown


def _end_of(text: str) -> str:
    return text if len(text) <= MOST_CHARACTERS else f"…{text[-MOST_CHARACTERS:]}"


def _start_of(text: str) -> str:
    return text if len(text) <= MOST_CHARACTERS else f"{text[:MOST_CHARACTERS]}…"
