"""The parts that a lesson is made of: chapters, with a beat for each press of a clicker."""

from typing import Any

from tracing.report.view import ViewModel


def chapter(title: str, scene: str, beats: list[ViewModel]) -> ViewModel:
    """A titled run of beats, which the page draws with the scene of that name."""
    return {"title": title, "scene": scene, "beats": beats}


def beat(stage: str, text: str = "", **scene_settings: Any) -> ViewModel:
    """One press of the clicker. If it has no text, the scene words one from what the class does."""
    return {"stage": stage, "text": text, **scene_settings}
