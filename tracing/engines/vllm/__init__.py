"""Tracing unmodified vLLM. A worker imports this package, so it imports nothing at the top."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dflash2.settings import Settings
    from tracing.engines.interface import Engine, Progress
    from tracing.request.models import Models


def open_engine(models: "Models", settings: "Settings", progress: "Progress") -> "Engine":
    """Connect to the server that `models` names, or else start vLLM here."""
    if models.server:
        from tracing.engines.vllm.remote import ServerEngine

        return ServerEngine(models, progress)
    from tracing.engines.vllm.offline import OfflineEngine

    return OfflineEngine(models, settings, progress)
