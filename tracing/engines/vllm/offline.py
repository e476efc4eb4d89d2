"""vLLM started by this program."""

import json
import os
import tempfile
import time
from collections.abc import Sequence
from importlib import metadata, util
from pathlib import Path
from typing import Any

import torch

from dflash2 import hub
from dflash2.assumptions import read_checkpoint
from dflash2.config import DrafterConfig
from dflash2.errors import UserError, first_line
from dflash2.fit import check_pair
from dflash2.layouts import write_config
from dflash2.loading import load_target_config, load_tokenizer, target_files
from dflash2.model_files import read_json, resolved_revision, weight_files
from dflash2.settings import Settings
from tracing.engines.chat import Chat
from tracing.engines.downloads import download, download_weights
from tracing.engines.interface import Answer, Models, Progress
from tracing.engines.provenance import describe_run
from tracing.engines.pytorch import release_memory
from tracing.engines.vllm import protocol
from tracing.engines.vllm.base import Reports, VllmEngine
from tracing.format.trace import Prompt

_ENVIRONMENT = {
    "VLLM_USE_V2_MODEL_RUNNER": "1",
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_LOGGING_LEVEL": "WARNING",
    "VLLM_LOGGING_STREAM": "ext://sys.stderr",
}


class OfflineEngine(VllmEngine):
    def __init__(self, models: Models, settings: Settings, progress: Progress) -> None:
        _check_usable(models)
        trusted, source = models.trust_remote_code, models.drafter_source
        folder = download(models.target, models.revision, target_files(trusted), progress)
        self.chat = Chat(load_tokenizer(folder, trusted))
        self._scratch = tempfile.TemporaryDirectory(prefix="dflash2-lens-")
        arguments: dict[str, Any] = {"dtype": models.dtype, "trust_remote_code": trusted}
        arguments |= {} if models.allow_pickle else {"load_format": "safetensors"}
        arguments |= models.engine_args
        checkpoint = in_force = drafter = None
        if source is not None:
            drafter = download(source, models.drafter_revision, hub.DRAFTER_FILES, progress)
            checkpoint = read_checkpoint(drafter).confirmed(models.overrides)
            in_force = checkpoint.config.overridden(models.overrides)
            check_pair(in_force, load_target_config(folder, trusted))
            download_weights(source, drafter, progress)
            arguments["speculative_config"] = {
                "method": "dspark" if in_force.method == "dspark" else "dflash",
                "model": str(
                    self._as_vllm_reads_it(drafter, in_force, in_force != checkpoint.config)
                ),
                "num_speculative_tokens": in_force.slots(settings.block_size),
                "draft_sample_method": settings.draft_sampling,
            } | arguments.get("speculative_config", {})
        download_weights(models.target, folder, progress, models.allow_pickle)
        progress("Starting vLLM", None)
        self.llm = _start(str(folder), arguments)
        try:
            run, self._context = protocol.describe(self.llm.collective_rpc("lens_describe"))
        except UserError:
            self.close()
            raise
        named = describe_run(
            settings,
            in_force,
            checkpoint,
            models.engine_args,
            **run.model_dump(include={"engine", "target", "dtype", "device"}),
        )
        run.target.name, run.target.revision = models.target, resolved_revision(folder)
        run.engine_args |= named.engine_args
        run.checkpoint_settings |= named.checkpoint_settings
        if run.drafter and drafter:
            run.drafter.name, run.drafter.revision = models.drafter, resolved_revision(drafter)
        self._run = run
        # Run in one process, 0.35 overlooks the further end tokens of a generation config.
        ends = (
            self.llm.llm_engine.model_config.try_get_generation_config().get("eos_token_id") or []
        )
        self._stop_ids = ends if isinstance(ends, list) else [ends]

    def answer(
        self, prompts: Sequence[Prompt], settings: Sequence[Settings], concurrency: int
    ) -> list[Answer]:
        engine, waiting = self.llm.llm_engine, list(enumerate(zip(prompts, settings, strict=True)))
        chunks: list[list[list[int]]] = [[] for _ in prompts]
        while waiting or engine.has_unfinished_requests():
            while waiting and engine.get_num_unfinished_requests() < concurrency:
                index, (prompt, own) = waiting.pop(0)
                self._add(str(index), prompt, own)
            for output in engine.step():
                if tokens := list(output.outputs[0].token_ids):
                    chunks[int(output.request_id)].append(tokens)
        return [Answer([t for chunk in one for t in chunk], len(one) - 1) for one in chunks]

    def close(self) -> None:
        if llm := vars(self).pop("llm", None):
            llm.llm_engine.engine_core.shutdown()
        del llm
        self._scratch.cleanup()
        release_memory()

    def _add(self, name: str, prompt: Prompt, settings: Settings) -> None:
        parameters = protocol.sampling_params(settings, self._room(prompt), self._stop_ids)
        self.llm.llm_engine.add_request(name, {"prompt_token_ids": prompt.token_ids}, parameters)

    def _ask(self, method: str, *arguments: Any) -> Any:
        return protocol.recorder_reply(self.llm.collective_rpc(method, args=arguments))

    def _reports(self, prompt: Prompt, settings: Settings) -> Reports:
        engine, name, finished, drained = self.llm.llm_engine, protocol.request_id(), False, 0.0
        if not self._ask("lens_watch", name, settings.temperature == 0):
            raise UserError(protocol.BUSY)
        try:
            self._add(name, prompt, settings)
            while not finished:
                for output in (one for one in engine.step() if one.request_id == name):
                    report, finished = protocol.news(output), output.finished
                    if finished or time.monotonic() - drained > protocol.DRAIN_SECONDS:
                        report |= self._ask("lens_drain", name, finished)
                        drained = time.monotonic()
                    yield report
        finally:
            if not finished:
                engine.abort_request([name])
                self._ask("lens_drain", name, True)

    def _as_vllm_reads_it(self, folder: Path, config: DrafterConfig, changed: bool) -> Path:
        """The folder itself, or links to its weights beside a rewritten config."""
        old = metadata.version("vllm").startswith("0.28.")
        if old and config.layout == "speculators" and config.method == "dflash2":
            raise UserError("vLLM 0.28 cannot read DFlash2 in the speculators layout. Use 0.35.0.")
        rename = old and config.method == "dspark" and config.layout == "authors"
        if not changed and not rename:
            return folder
        raw = read_json(folder / "config.json") | (write_config(config) if changed else {})
        raw |= {"architectures": ["Qwen3DSparkModel"]} if rename else {}
        scratch = Path(self._scratch.name)
        (scratch / "config.json").write_text(json.dumps(raw), encoding="utf-8")
        for path in (*weight_files(folder), *folder.glob("*.index.json")):
            (scratch / path.name).symlink_to(path.resolve())
        return scratch


def _check_usable(models: Models) -> None:
    instead = "or use --server URL, or --engine transformers."
    if util.find_spec("vllm") is None:
        raise UserError(
            f'vLLM is not installed. Run pip install ".[vllm]" in the checkout, {instead}'
        )
    own_platform = os.environ.get("VLLM_TARGET_DEVICE") or "+" in metadata.version("vllm")
    if not torch.cuda.device_count() and not own_platform:
        raise UserError(
            f"vLLM needs a GPU, and PyTorch sees none. Run it where there is one, {instead}"
        )
    if models.drafter_dtype or models.device not in ("auto", "cuda", "cpu"):
        raise UserError(
            "vLLM places the models itself, in one precision. Drop --device and --drafter-dtype; "
            "CUDA_VISIBLE_DEVICES chooses the GPUs."
        )


def _start(model: str, arguments: dict[str, Any]) -> Any:
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    from vllm import LLM

    try:
        return LLM(model=model, worker_extension_cls=protocol.WORKER_EXTENSION, **arguments)
    except Exception as error:  # it validates with several libraries
        cause = " ".join(str(error).split("\n")[:2])
        raise UserError(
            f"vLLM did not start: {first_line(ValueError(cause))}. Check --engine-arg and its log."
        ) from error
