"""vLLM started by this program."""

import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from dflash2.advice import Advice, Use
from dflash2.english import counted
from dflash2.errors import UserError, first_line
from dflash2.loading.assumptions import Checkpoint
from dflash2.loading.model_files import resolved_revision
from dflash2.loading.target_loader import load_tokenizer, target_files
from dflash2.settings import Settings
from dflash2.stop_strings import StopStrings
from tracing.engines.chat import Chat
from tracing.engines.downloads import download_drafter, download_target, download_weights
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
    """A `vllm.LLM` with the taps in its workers."""

    def __init__(self, models: Models, settings: Settings, progress: Progress) -> None:
        arguments.check_usable(models)
        trusted = models.trust_remote_code
        llm_args = arguments.engine_arguments(models)
        target = download_target(models, target_files(trusted), progress)
        arguments.check_target(target, llm_args)
        self.chat = Chat(load_tokenizer(target, trusted))
        self._scratch = tempfile.TemporaryDirectory(prefix="dflash2-lens-")

        drafter = None  # its folder, if it has one
        checkpoint = None  # if this program can read the drafter too
        if models.weightless or models.drafter == MTP:
            llm_args["speculative_config"] = arguments.built_in_arguments(models, settings)
        elif (source := models.drafter_source) is not None:
            if draft_model := draft_model_folder(models):
                check_draft_model(draft_model, self.chat.tokenizer)
            drafter = download_drafter(models, progress)
            checkpoint = _confirmed_checkpoint(drafter, models)
            speculative, new_config = arguments.drafter_arguments(
                models, settings, target, drafter, checkpoint
            )
            download_weights(source, drafter, progress)
            folder_for_vllm = drafter
            if new_config:
                folder_for_vllm = arguments.linked(drafter, new_config, Path(self._scratch.name))
            llm_args["speculative_config"] = {"model": str(folder_for_vllm)} | speculative
        if "speculative_config" in llm_args:
            protocol.refuse(protocol.unsupported_with_drafter(arguments.vllm_version(), settings))
        download_weights(models.target, target, progress, models.allow_pickle)
        weights_hash = target_hash(models, progress)

        progress("Starting vLLM", None)
        self.llm = start(str(target), llm_args)
        try:
            run, self.context = describe(self.llm.collective_rpc("lens_describe"), checkpoint)
            self._stop_ids = self._end_tokens()
            progress("Warming up", None)
            self._warm_up(settings)
        except BaseException:
            self.close()
            raise

        # vLLM was given folders, but a trace names the models as the user did.
        run.target.name = models.target
        run.target.revision = resolved_revision(target)
        run.target.hash = weights_hash
        run.engine_args |= without_secrets(models.engine_args)
        if run.drafter and drafter:
            run.drafter.name = models.drafter
            run.drafter.revision = resolved_revision(drafter)
        self._run = run

    def answer(
        self, prompts: Sequence[Prompt], settings: Sequence[Settings], concurrency: int
    ) -> list[Completion]:
        engine = self.llm.llm_engine
        waiting = list(enumerate(zip(prompts, settings, strict=True)))
        max_requests = engine.vllm_config.scheduler_config.max_num_seqs
        if concurrency > max_requests:
            raise UserError(
                Advice(
                    f"vLLM was started for {counted(max_requests, 'request')} at a time, so it "
                    f"cannot be measured at {concurrency}. Use ",
                    Use("engine_args", {"max_num_seqs": concurrency}),
                    ".",
                )
            )
        # For each prompt, the tokens of its prefill and then of each step.
        chunks: list[list[list[int]]] = [[] for _ in prompts]
        stops = [
            StopStrings(prompt_settings.stop, self.chat.spelling) for prompt_settings in settings
        ]
        while waiting or engine.has_unfinished_requests():
            while waiting and engine.get_num_unfinished_requests() < concurrency:
                index, (prompt, prompt_settings) = waiting.pop(0)
                self._add(str(index), prompt, prompt_settings)
            for output in engine.step():
                if tokens := list(output.outputs[0].token_ids):
                    index = int(output.request_id)
                    chunks[index].append(tokens[: stops[index].end(tokens)])
        return [Completion(list(chain(*answer)), steps=len(answer) - 1) for answer in chunks]

    def close(self) -> None:
        if llm := vars(self).pop("llm", None):
            llm.llm_engine.engine_core.shutdown()
        del llm  # the last reference, which would keep its memory from being released below
        self._scratch.cleanup()
        release_memory()

    def _end_tokens(self) -> list[int]:
        """The end tokens in the target's generation config.

        Each request names them, since 0.35 overlooks the further ones when it runs in one process.
        """
        ends = self.llm.llm_engine.model_config.try_get_generation_config().get("eos_token_id")
        if ends is None:
            return []
        return ends if isinstance(ends, list) else [ends]

    def _warm_up(self, settings: Settings) -> None:
        """Answer a tiny request, since the first one compiles kernels."""
        prompt = Prompt(text="", rendered="", token_ids=[0])
        self.answer([prompt], [replace(settings, max_new_tokens=_WARM_UP_TOKENS)], 1)

    def _add(self, request_id: str, prompt: Prompt, settings: Settings) -> None:
        parameters = protocol.sampling_params(settings, self._room(prompt), self._stop_ids)
        self.llm.llm_engine.add_request(
            request_id, {"prompt_token_ids": prompt.token_ids}, parameters
        )

    def _call_tap(self, method: str, *args: Any) -> Any:
        return protocol.recorder_reply(self.llm.collective_rpc(method, args=args))

    def _reports(self, prompt: Prompt, settings: Settings) -> Reports:
        from vllm.v1.engine.exceptions import EngineDeadError

        engine = self.llm.llm_engine
        request_id = protocol.request_id()
        finished = False
        last_drain = 0.0
        try:
            if not self._call_tap("lens_watch", request_id, *protocol.watch_arguments(settings)):
                raise UserError(protocol.BUSY)
            self._add(request_id, prompt, settings)
            while not finished:
                for output in engine.step():
                    if output.request_id != request_id:
                        continue
                    report = protocol.news(output)
                    finished = output.finished
                    if finished or time.monotonic() - last_drain > protocol.DRAIN_SECONDS:
                        report |= self._call_tap("lens_drain", request_id, finished)
                        last_drain = time.monotonic()
                    yield report
        except (RuntimeError, EngineDeadError) as error:
            self.broken = True
            raise UserError(
                f"vLLM's engine failed: {first_line(error)}. Its log has more. "
                "The next run starts it again."
            ) from error
        finally:
            if not finished and not self.broken:
                engine.abort_request([request_id])
                self._call_tap("lens_drain", request_id, True)


def _confirmed_checkpoint(drafter: Path, models: Models) -> Checkpoint | None:
    checkpoint = known_checkpoint(drafter)
    return None if checkpoint is None else checkpoint.confirmed(models.overrides)
