"""Keeping models loaded between prompts, and freeing them on a switch."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dflash2.advice import Advice, Drop, Use
from dflash2.errors import BadOption, DoesNotFit, Misfit, UserError
from tracing.engines.interface import Engine, Progress, silent
from tracing.engines.method_source import source_hash
from tracing.request.loading_again import made_with
from tracing.request.models import Models
from tracing.request.options import Options
from tracing.request.trained_for import refuse_a_lost_target, with_own_target

if TYPE_CHECKING:
    from tracing.engines.pytorch import TransformersEngine

_MODEL_FILES = ("*.safetensors", "*.bin", "*.pt", "*config.json", "tokenizer*", "chat_template*")
_Stamp = list[tuple[str, int, int, int]]  # each file's name, size, time of change and inode
_INHERITED = "The models that made the trace cannot be loaded here. "
OUT_OF_MEMORY = Advice(
    "The device ran out of memory. Shorten the prompt or the answer, use ",
    Use("dtype", "bfloat16"),
    " or ",
    Use("quantize", "4bit"),
    ", or close other programs that use the device.",
)


def out_of_memory(error: BaseException) -> bool:
    """Whether an error means that memory ran out. PyTorch may say so only in its message."""
    if isinstance(error, MemoryError):
        return True
    if not isinstance(error, RuntimeError):
        return False
    message = str(error).lower()
    return "out of memory" in message or "can't allocate memory" in message


class ModelCache:
    """Holds one engine, for one user at a time."""

    def __init__(self) -> None:
        self._engine: Engine | None = None
        self._vllm_key: Any = None  # what a vLLM engine was started with
        self._target_stamp: _Stamp | None = None
        self._drafter_stamp: object = None
        self._wrapped_stamps: list[_Stamp] = []
        self._lock = threading.RLock()

    @contextmanager
    def engine(self, options: Options, progress: Progress = silent) -> Iterator[Engine]:
        """Lend the engine for these options, loading its models if need be."""
        with self._lock:
            try:
                yield self._loaded_or_explained(options, progress)
            except Misfit as misfit:
                raise with_own_target(misfit, options.models.drafter) from None
            except (RuntimeError, MemoryError) as error:
                if not out_of_memory(error):
                    raise
                error.__traceback__ = None  # its frames hold the tensors
                _release_memory()
                raise UserError(OUT_OF_MEMORY + _lacking_note(options)) from None

    @contextmanager
    def pytorch(
        self, options: Options, progress: Progress = silent
    ) -> Iterator["TransformersEngine"]:
        """Lend the transformers engine, for work that only the project's own loop can do."""
        from tracing.engines.pytorch import TransformersEngine

        if options.models.engine != "transformers":
            raise UserError(
                Advice("Only the transformers engine can do this. ", Drop("engine", "server"), ".")
            )
        with self.engine(options, progress) as engine:
            assert isinstance(engine, TransformersEngine)
            yield engine

    def free(self) -> None:
        """Close the engine, if one is loaded."""
        with self._lock:
            engine = self._engine
            self._engine = None
            self._vllm_key = None
            if engine is not None:
                engine.close()

    def _loaded_or_explained(self, options: Options, progress: Progress) -> Engine:
        """The engine. If it does not load, the error tells what a trace has to do with that."""
        try:
            return self._loaded(options, progress)
        except UserError as error:
            if isinstance(error, BadOption) and error.option in options.inherited:
                raise UserError(_INHERITED + error.problem + _lacking_note(options)) from None
            if not options.lacking_engine_args or isinstance(error, Misfit):
                raise
            # Advice to use another precision would be advice to examine another target.
            problem = (
                f"The models {error.need}." if isinstance(error, DoesNotFit) else error.message
            )
            raise UserError(problem + _lacking_note(options)) from None

    def _loaded(self, options: Options, progress: Progress) -> Engine:
        models = options.models
        models.check_spelling()
        refuse_a_lost_target(models)
        if "torch" not in sys.modules:
            progress("Starting PyTorch", None)
        target_stamp = _stamp(models.target)
        drafter_stamp = _drafter_stamp(models)
        new_target = target_stamp != self._target_stamp
        new_drafter = (
            drafter_stamp != self._drafter_stamp
            or _wrapped_stamps(self._engine) != self._wrapped_stamps
        )
        if new_target or (new_drafter and models.engine != "transformers"):
            self.free()
        if models.engine == "transformers":
            engine = self._transformers(models, new_drafter, progress)
        else:
            engine = self._vllm(options, progress)
        self._target_stamp = target_stamp
        self._drafter_stamp = drafter_stamp
        self._wrapped_stamps = _wrapped_stamps(engine)
        return engine

    def _vllm(self, options: Options, progress: Progress) -> Engine:
        from tracing.engines.vllm import open_engine

        settings = options.settings
        # vLLM fixes the block size and the draft sampling when it starts.
        key = (options.models, settings.block_size, settings.draft_sampling)
        if self._engine is None or key != self._vllm_key or getattr(self._engine, "broken", False):
            self.free()
            self._engine = open_engine(options.models, settings, progress)
            self._vllm_key = key
        return self._engine

    def _transformers(self, models: Models, new_drafter: bool, progress: Progress) -> Engine:
        from dflash2.model.devices import dtype_name, pick_device, pick_dtype
        from tracing.engines.pytorch import TransformersEngine

        # One spelling for each choice, so that a replay reuses the models of its source.
        device = pick_device(models.device)
        dtype = dtype_name(pick_dtype(models.dtype, device))
        models = replace(models, dtype=dtype, drafter_dtype=models.drafter_dtype or dtype)
        engine = self._engine
        if isinstance(engine, TransformersEngine) and pick_device(engine.models.device) == device:
            # On CUDA, "auto" may have spread the target over several GPUs.
            same_placement = models.device == "auto" or device.type != "cuda"
            if same_placement:
                models = replace(models, device=engine.models.device)
        if isinstance(engine, TransformersEngine) and engine.shares_target(models):
            if engine.models == models and not new_drafter:
                return engine
            if engine.has_room_for(models):
                engine.switch_drafter(models, progress)
                return engine
        self.free()
        self._engine = TransformersEngine(models, progress)
        return self._engine


def _lacking_note(options: Options) -> str:
    """What to add to an error, if the options come from a trace that had other engine arguments."""
    return " " + made_with(options.lacking_engine_args) if options.lacking_engine_args else ""


def _drafter_stamp(models: Models) -> object:
    """A value that changes when a drafter of the same name has to be loaded again."""
    method = models.own_method
    if method is None:
        return _stamp(models.drafter_source)
    if method.file or isinstance(method.value, type):
        return method.file or method.value, source_hash(method)
    return object()  # a live object may have changed in any way, and costs nothing to take again


def _wrapped_stamps(engine: Engine | None) -> list[_Stamp]:
    """The stamps of the checkpoints that an engine's own method wraps, if it has one."""
    method = getattr(engine, "own_method", None)
    return [_stamp(str(folder)) for folder in method.wrapped_folders] if method else []


def _stamp(source: str | None) -> _Stamp:
    """A value that changes when a model in a folder is written again.

    A hub id has its revision for that, and its stamp is empty.
    """
    if not source:
        return []
    folder = Path(source).expanduser()
    files: set[Path] = set()
    for pattern in _MODEL_FILES:
        files.update(path for path in folder.glob(pattern) if path.exists())
    stamp = []
    for path in sorted(files):
        stat = path.stat()
        stamp.append((path.name, stat.st_size, stat.st_mtime_ns, stat.st_ino))
    return stamp


def _release_memory() -> None:
    from tracing.engines.pytorch import release_memory

    release_memory()


MODELS = ModelCache()
