"""What a gate on a fall in some figure finds, among runs or among a server's files."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LargeDrop:
    """A figure that has fallen by more than the gate allows."""

    fails: bool  # only if the drop is too clear to be chance
    text: str
