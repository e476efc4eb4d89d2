"""vLLM started by this program."""

import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dflash2.errors import UserError, first_line
from dflash2.loading import hub
from dflash2.loading.model_files import resolved_revision
from dflash2.loading.target_loader import load_tokenizer, target_files
from dflash2.settings import Settings
from dflash2.stop_strings import StopStrings
from tracing.engines.chat import Chat
from tracing.engines.downloads import download, download_weights
from tracing.engines.interface import Completion, Progress
from tracing.engines.provenance import without_secrets
from tracing.engines.pytorch import release_memory
from tracing.engines.small_drafter import check_draft_model, draft_model_folder
from tracing.engines.target_hash import target_hash
from tracing.engines.vllm import arguments, protocol
from tracing.engines.vllm.base import Reports, VllmEngine
from tracing.engines.vllm.description import describe, known_checkpoint
from tracing.engines.vllm.startup import start
from tracing.format.trace import Prompt
from tracing.request.models import MTP, Models

_WARM_UP_TOKENS = 3


class OfflineEngine(VllmEngine):
    def __init__(self, models: Models, settings: Settings, progress: Progress) -> None:
        arguments.check_usable(models)
        trusted, source = models.trust_remote_code, models.drafter_source
        given = arguments.engine_arguments(models)
        folder = download(models.target, models.revision, target_files(trusted), progress)
        arguments.check_target(folder, given)
        self.chat = Chat(load_tokenizer(folder, trusted))
        self._scratch = tempfile.TemporaryDirectory(prefix="dflash2-lens-")
        known = drafter = None
        if models.weightless or models.drafter == MTP:
            given["speculative_config"] = arguments.built_in_arguments(models, settings)
        elif source is not None:
            if small := draft_model_folder(models):
                check_draft_model(small, self.chat.tokenizer)
            drafter = download(source, models.drafter_revision, hub.DRAFTER_FILES, progress)
            known = known_checkpoint(drafter)
            known = known and known.confirmed(models.overrides)
            speculative, config = arguments.drafter_arguments(
                models, settings, folder, drafter, known
            )
            download_weights(source, drafter, progress)
            seen = (
                arguments.linked(drafter, config, Path(self._scratch.name)) if config else drafter
            )
            given["speculative_config"] = {"model": str(seen)} | speculative
        download_weights(models.target, folder, progress, models.allow_pickle)
        weights = target_hash(models, progress)
        progress("Starting vLLM", None)
        self.llm = start(str(folder), given)
        try:
            run, self.context = describe(self.llm.collective_rpc("lens_describe"), known)
            # Run in one process, 0.35 overlooks the further end tokens of a generation config.
            ends = self.llm.llm_engine.model_config.try_get_generation_config().get("eos_token_id")
            self._stop_ids = ends if isinstance(ends, list) else [ends] * (ends is not None)
            progress("Warming up", None)  # the first request compiles kernels
            prompt = Prompt(text="", rendered="", token_ids=[0])
            self.answer([prompt], [replace(settings, max_new_tokens=_WARM_UP_TOKENS)], 1)
        except BaseException:
            self.close()
            raise
        run.target.name, run.target.revision = models.target, resolved_revision(folder)
        run.target.hash = weights
        run.engine_args |= without_secrets(models.engine_args)
        if run.drafter and drafter:
            run.drafter.name, run.drafter.revision = models.drafter, resolved_revision(drafter)
        self._run = run

    def answer(
        self, prompts: Sequence[Prompt], settings: Sequence[Settings], concurrency: int
    ) -> list[Completion]:
        engine, waiting = self.llm.llm_engine, list(enumerate(zip(prompts, settings, strict=True)))
        if concurrency > (most := engine.vllm_config.scheduler_config.max_num_seqs):
            raise UserError(
                f"vLLM was started for {most} requests at a time, so it cannot be measured at "
                f"{concurrency}. Raise --engine-arg max_num_seqs."
            )
        chunks: list[list[list[int]]] = [[] for _ in prompts]
        stops = [StopStrings(own.stop, self.chat.spelling) for own in settings]
        while waiting or engine.has_unfinished_requests():
            while waiting and engine.get_num_unfinished_requests() < concurrency:
                index, (prompt, own) = waiting.pop(0)
                self._add(str(index), prompt, own)
            for output in engine.step():
                if tokens := list(output.outputs[0].token_ids):
                    index = int(output.request_id)
                    chunks[index].append(tokens[: stops[index].end(tokens)])
        return [Completion([t for chunk in one for t in chunk], len(one) - 1) for one in chunks]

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
        from vllm.v1.engine.exceptions import EngineDeadError

        engine, name, finished, drained = self.llm.llm_engine, protocol.request_id(), False, 0.0
        try:
            if not self._ask("lens_watch", name, *protocol.watch_arguments(settings)):
                raise UserError(protocol.BUSY)
            self._add(name, prompt, settings)
            while not finished:
                for output in (one for one in engine.step() if one.request_id == name):
                    report, finished = protocol.news(output), output.finished
                    if finished or time.monotonic() - drained > protocol.DRAIN_SECONDS:
                        report |= self._ask("lens_drain", name, finished)
                        drained = time.monotonic()
                    yield report
        except (RuntimeError, EngineDeadError) as error:
            self.broken = True
            raise UserError(
                f"vLLM's engine failed: {first_line(error)}. Its log has more. "
                "The next run starts it again."
            ) from error
        finally:
            if not finished and not self.broken:
                engine.abort_request([name])
                self._ask("lens_drain", name, True)
