"""The probe's search: change the setting that helps most, until none clearly helps."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from statistics import fmean
from weakref import WeakKeyDictionary

import torch

from dflash2.decode import generate
from dflash2.known_text.trials import ReadText, foresight, read_once
from dflash2.loading import hub
from dflash2.loading.checkpoint import load_drafter
from dflash2.model.drafter import Drafter
from dflash2.model.target import Target
from dflash2.proposers import proposer_class
from dflash2.settings import Settings
from tracing.engines.interface import Progress, silent
from tracing.engines.pytorch import TransformersEngine
from tracing.features.doctor.experiment import (
    LONG_CONTEXT,
    Change,
    Experiment,
    TextScore,
    Trial,
    best_of,
    combined,
    works,
    worth_keeping,
)
from tracing.features.doctor.probing.suspects import suspects, tapping
from tracing.features.doctor.probing.taps import sweep
from tracing.format.trace import Trace
from tracing.request.options import Options
from tracing.request.request import Request

# Short, in English, and answered mostly in their own words.
_CONTROL_PROMPTS = (
    "A farm has 6 barns with 14 cows in each barn, and sells 20 cows. How many cows are left?",
    "Lena buys 3 notebooks for 4 dollars each and 2 pens for 2 dollars each. What does she pay?",
)
_CONTROL_TOKENS, _ANSWER_TOKENS, _FEW_ANCHORS, _FINALISTS, _SHORT_CONTEXT = 64, 160, 16, 3, 128
_PROMISING = 0.02  # nats a slot over the settings in force
_ROUNDS, _FEW_VALUES = 4, 6
_CONTROLS: WeakKeyDictionary[Target, list[tuple[list[int], range]]] = WeakKeyDictionary()


def experiment(
    engine: TransformersEngine,
    traces: Sequence[Trace],
    options: Options,
    progress: Progress = silent,
) -> Experiment:
    search = _Search(engine, traces, options, progress)
    baseline = search.trial([])
    reached, unproved = search.climb(baseline)
    best = unproved if reached is baseline else reached
    tried = dict(Counter(change.setting for change in search.suspects([])))
    if not (works(baseline) or works(best or baseline)):
        tried["each layer id on its own"] = len(search.target_layers) - 1
        retapped = search.retapped(baseline)
        if retapped and worth_keeping(baseline, retapped):
            retapped, _ = search.climb(retapped)
            best = retapped if works(retapped) else best
    long = any(text.anchors.start > LONG_CONTEXT for text in search.own)
    ends = [text.last(_SHORT_CONTEXT) for text in search.own]
    return Experiment(
        baseline,
        best,
        tried,
        shortened=search.scores([], ends, search.greedy) if long else None,
    )


class _Search:
    def __init__(
        self,
        engine: TransformersEngine,
        traces: Sequence[Trace],
        options: Options,
        progress: Progress,
    ) -> None:
        assert engine.drafter is not None
        self.engine, self.drafter, self.options = engine, engine.drafter, options
        self.run, self.progress = engine.describe(options.settings), progress
        self.greedy = Settings(selector=options.settings.selector)
        progress("Answering the control prompts", 0)
        self._texts = [*_control_texts(engine), *((x.text_ids, _last_anchors(x)) for x in traces)]
        self.target_layers = range(-1, engine.target.config.num_hidden_layers)  # -1: the embedding
        self._layers: set[int] = set()
        self._read_for(self.suspects([]))

    def suspects(self, made: Sequence[Change]) -> list[Change]:
        overrides, dtype = combined(made)
        config, engine = self.drafter.config.overridden(overrides), self.engine
        found = suspects(self.run, config, engine.target.config, engine.chat.tokenizer)
        return [change for change in found if not (dtype and change.dtype)]

    def climb(self, reached: Trial) -> tuple[Trial, Trial | None]:
        """Where the changes that clearly help lead, and the best change after that, if any."""
        for _ in range(_ROUNDS):
            found = self.best_after(reached)
            if found is None or not worth_keeping(reached, found):
                return reached, found
            reached = found
        return reached, None

    def retapped(self, baseline: Trial) -> Trial | None:
        """With any of the target's layers. They are all kept for one short text only."""
        self.progress("Trying each layer id at every layer of the target", 0.9)
        text = read_once(self.engine.target, *self._texts[0], self.target_layers)
        few = [text.thinned(_FEW_ANCHORS)]

        def score(ids: list[int]) -> float:
            return fmean(self.scores([tapping(ids)], few, None)[0].likelihoods)

        own = self.drafter.config.target_layer_ids
        changes = [tapping(ids) for ids in sweep(own, self.target_layers, score, _PROMISING)]
        self._read_for(changes)
        return best_of(baseline, [self.trial([x]) for x in changes]) if changes else None

    def best_after(self, reached: Trial) -> Trial | None:
        """Every suspect sees a few anchors, and the best few then see them all."""
        changes, first = self.suspects(reached.changes), []
        self._read_for(changes)
        few = [text.thinned(_FEW_ANCHORS) for text in (self.own[0], self.control[0])]
        for done, added in enumerate([[], *([change] for change in changes)]):
            words = " and ".join(x.words for x in reached.changes + added) or "it as it is"
            self.progress(f"Trying {words}", 0.2 + 0.7 * done / len(changes))
            scores = self.scores(reached.changes + added, few, None)
            first.append(fmean(x for score in scores for x in score.likelihoods))
        gains = sorted(zip(first[1:], changes, strict=True), key=lambda pair: -pair[0])
        ranked = [change for own, change in gains if own - first[0] > _PROMISING]
        if not ranked:
            return None
        # A few anchors find the setting, but may not tell its values apart.
        values = [change for change in ranked if change.setting == ranked[0].setting]
        chosen = ranked[:_FINALISTS] + values[:_FEW_VALUES]
        finalists = [change for change in ranked if change in chosen or change.declared]
        best = best_of(reached, [self.trial([*reached.changes, x]) for x in finalists])
        return replace(best, changes=self._net(best.changes))

    def trial(self, changes: list[Change]) -> Trial:
        own, control = (self.scores(changes, x, self.greedy) for x in (self.own, self.control))
        return Trial(changes, own, control)

    def scores(
        self, changes: Sequence[Change], texts: Sequence[ReadText], settings: Settings | None
    ) -> list[TextScore]:
        (overrides, dtype), config = combined(changes), self.drafter.config
        drafter = (self._exact if dtype else self.drafter).with_config(config.overridden(overrides))
        proposer, slots = proposer_class(config.method)(drafter), config.slots()
        return [
            TextScore(*foresight(self.engine.target, proposer, x, slots, settings), slots)
            for x in texts
        ]

    @cached_property
    def _exact(self) -> Drafter:
        models = self.options.models
        folder = hub.locate(str(models.drafter_source), models.drafter_revision, hub.DRAFTER_FILES)
        return load_drafter(folder, None, self.drafter.device, torch.float32)

    def _net(self, changes: Sequence[Change]) -> list[Change]:
        """Without those that a later one replaced, or that only put a setting back."""
        config, last = self.drafter.config, {(*x.overrides,): x for x in changes}
        return [x for x in last.values() if x.dtype or config.overridden(x.overrides) != config]

    def _read_for(self, changes: Sequence[Change]) -> None:
        """The target reads the texts again only if a suspect needs a layer that was not kept."""
        layers = {i for x in changes for i in x.overrides.get("target_layer_ids", ())}
        if not (layers := layers | set(self.drafter.config.target_layer_ids)) <= self._layers:
            self.progress("Reading the answers", 0.1)
            self._layers |= layers
            texts = [read_once(self.engine.target, *text, self._layers) for text in self._texts]
            self.control, self.own = texts[: len(_CONTROL_PROMPTS)], texts[len(_CONTROL_PROMPTS) :]


def _last_anchors(trace: Trace) -> range:
    """The answer's end, where a fault that grows with the position shows most."""
    end = len(trace.text_ids) - 1
    return range(max(len(trace.prompt.token_ids), end - _ANSWER_TOKENS), end)


def _control_texts(engine: TransformersEngine) -> list[tuple[list[int], range]]:
    """The target's own greedy answers, which do not depend on the drafter."""
    if engine.target not in _CONTROLS:
        texts = []
        for question in _CONTROL_PROMPTS:
            raw = not engine.chat.tokenizer.chat_template
            ids = engine.chat.render(Request.of(question).messages, raw=raw).token_ids
            commits = generate(
                engine.target, None, ids, Settings(max_new_tokens=_CONTROL_TOKENS), stop_ids=()
            )
            text = ids + [token for commit in commits for token in commit.emitted]
            texts.append((text, range(len(ids), len(text) - 1)))
        _CONTROLS[engine.target] = texts
    return _CONTROLS[engine.target]
