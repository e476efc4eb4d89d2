"""A segment's name in a table."""

from tracing.stats.segments import on_one_line

_PART_LABELS = {"tool call": "Tool calls", "unknown": "Redacted text"}


def segment_label(tag: str | None, value: str | None) -> str:
    """The label of the prompts with this value of a tag or, with no tag, of a part of an answer."""
    if tag is None:
        return _PART_LABELS.get(str(value), str(value).capitalize())
    if value is None:
        return f"no {on_one_line(tag)}"
    return f"{on_one_line(tag)} “{on_one_line(value)}”"
