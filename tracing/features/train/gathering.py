"""The target's part of a training: it is loaded once the plan fits, and gives its answers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from dflash2 import atomic
from dflash2.english import counted
from dflash2.errors import UserError
from dflash2.model.target import Target
from dflash2.training.answer_store import (
    digest,
    grouped_by_length,
    write_logged_shards,
    write_shards,
)
from dflash2.training.pipeline import ReportProgress
from dflash2.training.self_prompts import (
    PROMPTS_PER_FILE,
    longest_prompt,
    prompt_files,
    read_self_prompts,
    write_self_prompts,
)
from dflash2.training.target_ends import TargetEnds
from dflash2.training.trainer import ANSWERS_PER_PASS
from tracing.engines.model_cache import MODELS
from tracing.engines.pytorch import release_memory
from tracing.engines.target_hash import target_hash
from tracing.features.train.answering_plan import USUAL_BATCH, Answering
from tracing.features.train.memory_plan import MemoryPlan, Planner
from tracing.features.train.out_of_memory import if_memory_runs_out, while_answering
from tracing.features.train.start import Start
from tracing.features.train.texts import Texts, TokenIds, UnloadedEngine
from tracing.features.train.work_record import name_with_revision
from tracing.format.trace import Model
from tracing.request.prompt_files import Tell
from tracing.request.request import Request
from tracing.request.trained_for import other_target_notices
from tracing.runs.folder import unchecked_target_notice


@dataclass(frozen=True)
class Gathered:
    """All that the drafter's training needs of the target, once it has given its answers."""

    shards: list[Path]
    general_shards: list[Path]
    ends: TargetEnds
    target: Model
    plan: MemoryPlan


@dataclass(frozen=True, kw_only=True)
class Gathering:
    """Gathers the answers that a training lacks."""

    planner: Planner
    unloaded: UnloadedEngine
    start: Start | None
    out: Path
    report: ReportProgress
    tell: Tell
    show_plan: Callable[[list[str]], object]

    def run(self) -> Gathered:
        """Plan, and only then fetch any weights. The target's layers are freed at the end."""
        planner = self.planner
        from_files = self.unloaded.texts(planner.data, self._progress, self.tell)
        expected = self._checked(from_files, tell=lambda notice: None)
        steps = planner.steps(expected)
        models, answering = planner.placed(expected)
        if answering is not None:
            self.show_plan(MemoryPlan(planner.answers(answering, expected), steps).lines())
        has_own_head = False
        if self.start is not None:
            has_own_head = self.start.fetch(self._progress).lm_head is not None

        options = replace(self.unloaded.options, models=models)
        with MODELS.pytorch(options, self._progress) as engine:
            ends = TargetEnds(engine.target, with_head=not has_own_head)
            target = engine.describe(options.settings).target
            if self.start is not None:
                for notice in other_target_notices(self.start.name, target):
                    self.tell(notice)
            self._claim_answers()
            if answering is None:
                release_memory()
                answering = planner.as_loaded(engine.target)
                self.show_plan(MemoryPlan(planner.answers(answering, expected), steps).lines())
            if planner.data.self_prompts:
                self._write_self_prompts(engine.target, answering)
            texts = self._checked(from_files, self.tell)
            plan = MemoryPlan(planner.answers(answering, texts), planner.steps(texts))
            self._record(plan)
            with if_memory_runs_out(while_answering(plan.answering.batch_sizes)):
                shards, general_shards = self._shards(engine.target, answering, texts, plan)
        MODELS.free()
        return Gathered(shards, general_shards, ends, target, plan)

    def _progress(self, text: str, share: float | None) -> None:
        self.report(text, share or 0, "")

    def _checked(self, from_files: Texts, tell: Tell) -> Texts:
        """All the texts, within the context limit.

        Until the target has written its own prompts, the longest that they may be stand for them.
        """
        texts = from_files
        if count := self.planner.data.self_prompts:
            paths = self._self_prompt_files()
            if all(map(Path.exists, paths)):
                written = read_self_prompts(paths, count)
                texts = texts.with_set(self.unloaded.prompt_ids(list(map(Request.of, written))))
            else:
                texts = texts.with_set([self._longest_self_prompt()] * count)
        limit = self.planner.config.max_position_embeddings
        texts.check_lengths(limit)
        return texts.measurable(limit, tell)

    def _self_prompt_files(self) -> list[Path]:
        planner = self.planner
        name = planner.record.named(planner.models.target)
        return prompt_files(name, planner.data.self_prompts, planner.data.folder)

    def _longest_self_prompt(self) -> TokenIds:
        tokenizer = self.unloaded.chat.tokenizer
        if not tokenizer.chat_template:
            raise UserError("--self-prompts needs a target with a chat template.")
        return [0] * longest_prompt(tokenizer)

    def _write_self_prompts(self, target: Target, answering: Answering) -> None:
        paths = self._self_prompt_files()
        batch_size = max(1, answering.batch_size([self._longest_self_prompt()] * PROMPTS_PER_FILE))

        def progress(done: int) -> None:
            self.report(
                "Writing prompts", done / len(paths), f"{done} of {counted(len(paths), 'file')}"
            )

        with if_memory_runs_out(while_answering([batch_size])):
            write_self_prompts(target, self.unloaded.chat.tokenizer, paths, batch_size, progress)

    def _record(self, plan: MemoryPlan) -> None:
        """Save the choices that bear on what is learnt, and tell of any that are not the usual."""
        planner = self.planner
        prompts_per_file = plan.answering.prompts_per_file
        answers_per_pass = plan.steps.answers_per_pass
        record = planner.record.model_copy(update={"answers_per_pass": answers_per_pass})
        if not planner.resumes:  # a release's folder has no record, and its options must decide
            record.prompts_per_file = prompts_per_file
            if planner.data.batch_size is None and prompts_per_file < USUAL_BATCH:
                self.tell(
                    f"A file of answers holds {counted(prompts_per_file, 'prompt')}, not "
                    f"{USUAL_BATCH}, to fit in memory. That changes their order, and so which of "
                    "them are held out."
                )
        if answers_per_pass < ANSWERS_PER_PASS:
            self.tell(
                f"To fit in memory, a step reads its answers {answers_per_pass} at a time, not "
                f"{ANSWERS_PER_PASS}. They are the same answers, but their weights in the loss "
                "differ a little."
            )
        record.save(self.out)

    def _claim_answers(self) -> None:
        """Refuse kept answers that other weights wrote under this target's name."""
        weights = target_hash(self.planner.models, self._progress)
        if weights is None:
            return
        name = name_with_revision(self.planner.models)
        folder = self.planner.data.folder
        record = folder / f"target-{digest(name)}.sha256"
        if record.exists():
            if record.read_bytes() != weights.encode():
                raise UserError(
                    f"The weights of {name} have changed since it wrote the answers "
                    f"in {folder}. Choose a new folder for them, with --out or --answers."
                )
            return
        if any(folder.glob("*.safetensors")):
            self.tell(unchecked_target_notice(folder))
        atomic.write(record, weights.encode())

    def _shards(
        self, target: Target, answering: Answering, texts: Texts, plan: MemoryPlan
    ) -> tuple[list[Path], list[Path]]:
        """The files of the answers to train on, and those of the answers to the general prompts."""
        name = self.planner.answers_name
        taps = self.planner.config.target_layer_ids
        folder = self.planner.data.folder
        new_tokens = texts.max_new_tokens

        def answers_to(sets: list[list[TokenIds]]) -> list[Path]:
            groups = grouped_by_length(sets, plan.answering.prompts_per_file)

            def progress(done: int) -> None:
                total = len(groups)
                self.report("Answering", done / (total or 1), f"{done} of {counted(total, 'file')}")

            return write_shards(
                target, name, groups, taps, new_tokens, folder, progress, answering.batch_size
            )

        def reading(done: int, total: int) -> None:
            self.report("Reading the logged answers", done / (total or 1), "")

        shards = answers_to(texts.prompt_sets)
        shards += write_logged_shards(target, name, texts.logged, taps, folder, reading)
        return shards, answers_to([texts.general])
