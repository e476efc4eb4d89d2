"""Keeping models loaded between prompts, and freeing them on a switch."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dflash2.errors import UserError
from tracing.engines.interface import Engine, Progress, silent
from tracing.request.models import Models
from tracing.request.options import Options

if TYPE_CHECKING:
    from tracing.engines.pytorch import TransformersEngine

OUT_OF_MEMORY = (
    "The device ran out of memory. Shorten the prompt or the answer, use --dtype bfloat16 or a "
    "quantised target, or close other programs that use the device."
)


def out_of_memory(error: BaseException) -> bool:
    words = ("out of memory", "can't allocate memory")
    told = isinstance(error, RuntimeError) and any(word in str(error).lower() for word in words)
    return told or isinstance(error, MemoryError)


class ModelCache:
    """Holds one engine, for one user at a time."""

    def __init__(self) -> None:
        self._engine: Engine | None = None
        self._key: Any = None
        self._lock = threading.RLock()

    @contextmanager
    def engine(self, options: Options, progress: Progress = silent) -> Iterator[Engine]:
        with self._lock:
            try:
                yield self._loaded(options, progress)
            except (RuntimeError, MemoryError) as error:
                if not out_of_memory(error):
                    raise
                error.__traceback__ = None  # its frames hold the tensors
                _release_memory()
                raise UserError(OUT_OF_MEMORY) from None

    @contextmanager
    def pytorch(
        self, options: Options, progress: Progress = silent
    ) -> Iterator["TransformersEngine"]:
        """For work that only the project's own loop can do."""
        from tracing.engines.pytorch import TransformersEngine

        if options.models.engine != "transformers":
            raise UserError("This runs on the transformers engine. Drop --engine and --server.")
        with self.engine(options, progress) as engine:
            assert isinstance(engine, TransformersEngine)
            yield engine

    def free(self) -> None:
        with self._lock:
            engine, self._engine, self._key = self._engine, None, None
            if engine is not None:
                engine.close()

    def _loaded(self, options: Options, progress: Progress) -> Engine:
        if "torch" not in sys.modules:
            progress("Starting PyTorch", None)
        if options.models.engine == "transformers":
            return self._transformers(options.models, progress)
        from tracing.engines.vllm import open_engine

        settings = options.settings  # vLLM fixes these two when it starts
        key = (options.models, settings.block_size, settings.draft_sampling)
        if self._engine is None or key != self._key or getattr(self._engine, "broken", False):
            self.free()
            self._engine, self._key = open_engine(options.models, settings, progress), key
        return self._engine

    def _transformers(self, models: Models, progress: Progress) -> Engine:
        from dflash2.devices import dtype_name, pick_device, pick_dtype
        from tracing.engines.pytorch import TransformersEngine

        # One spelling for each choice, so that a replay reuses the models of its source.
        dtype = dtype_name(pick_dtype(models.dtype, pick_device(models.device)))
        models = replace(models, dtype=dtype, drafter_dtype=models.drafter_dtype or dtype)
        engine = self._engine
        if isinstance(engine, TransformersEngine) and engine.shares_target(models):
            if engine.models == models:
                return engine
            if engine.has_room_for(models):
                engine.switch_drafter(models, progress)
                return engine
        self.free()
        self._engine = TransformersEngine(models, progress)
        return self._engine


def _release_memory() -> None:
    from tracing.engines.pytorch import release_memory

    release_memory()


MODELS = ModelCache()
