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
from dflash2.loading.placement import free_bytes
from dflash2.model.drafter import Drafter
from dflash2.model.target import Target
from dflash2.proposers import proposer_class
from dflash2.settings import Settings
from tracing.engines.interface import Progress, silent
from tracing.engines.pytorch import TransformersEngine
from tracing.features.doctor.experiment import (
    LONG_CONTEXT,
    SCORED_TOKENS,
    Change,
    Experiment,
    TextScore,
    Trial,
    best_of,
    combined,
    works,
    worth_keeping,
)
from tracing.features.doctor.probing.answers import can_be_a_control, can_be_scored
from tracing.features.doctor.probing.suspects import suspects, tapping
from tracing.features.doctor.probing.taps import sweep
from tracing.format.trace import Trace
from tracing.request.options import Options
from tracing.request.request import Request

# Messages call these "the probe's easy prompts".
# They are short, in English, and answered mostly in their own words.
_CONTROL_PROMPTS = (
    "A farm has 6 barns with 14 cows in each barn, and sells 20 cows. How many cows are left?",
    "Lena buys 3 notebooks for 4 dollars each and 2 pens for 2 dollars each. What does she pay?",
)
_CONTROL_TOKENS = 64  # in each answer to a control prompt
_SHORT_CONTEXT = 128  # tokens, that the drafter is shown of a long text
_FEW_ANCHORS = 16  # of a text, on which every suspect is tried
_PROMISING = 0.02  # nats a slot over the settings in force
_FINALISTS = 3  # the most promising changes, which are tried on all anchors
_FEW_VALUES = 6  # of the most promising setting, which are too
_ROUNDS = 4  # each keeps at most one change
_ROOM_FOR_A_COPY = 2  # times a drafter's weights: half of it is left for the passes

_Text = tuple[list[int], range]  # a prompt's and its answer's ids, and the anchors to draft at
_CONTROLS: WeakKeyDictionary[Target, list[_Text]] = WeakKeyDictionary()


def experiment(
    engine: TransformersEngine,
    traces: Sequence[Trace],
    options: Options,
    progress: Progress = silent,
) -> Experiment:
    """Score the drafter as it is, and search for settings with which it does better.

    An answer that is not worth predicting is left out, be it the user's or a control's.
    """
    progress("Answering the probe's easy prompts", 0)
    controls = _control_texts(engine)
    answers = [(trace.text_ids, _last_anchors(trace)) for trace in traces if can_be_scored(trace)]
    if not controls and not answers:
        return Experiment(
            Trial([], user_answers=[], control=[]), best=None, tried={}, shortened=None
        )
    search = _Search(engine, controls, answers, options, progress)
    baseline = search.trial([])
    reached, unproved = search.climb(baseline)
    best = unproved if reached is baseline else reached
    tried = dict(Counter(change.setting for change in search.suspects([])))
    # Free taps can be fitted to any one text, so only the controls can confirm what they find.
    if controls and not (works(baseline) or works(best or baseline)):
        tried["each layer id on its own"] = len(search.target_layers) - 1
        retapped = search.retapped(baseline)
        if retapped and worth_keeping(baseline, retapped):
            retapped, _ = search.climb(retapped)
            if works(retapped):
                best = retapped
    shortened = None
    if any(text.anchors.start > LONG_CONTEXT for text in search.user_texts):
        ends = [text.last(_SHORT_CONTEXT) for text in search.user_texts]
        shortened = search.scores([], ends, search.greedy)
    return Experiment(baseline, best, tried, shortened)


class _Search:
    """The drafter and the texts of one probe, on which changes are tried."""

    def __init__(
        self,
        engine: TransformersEngine,
        controls: list[_Text],
        answers: list[_Text],
        options: Options,
        progress: Progress,
    ) -> None:
        assert engine.drafter is not None
        self.engine = engine
        self.drafter = engine.drafter
        self.options = options
        self.progress = progress
        self.run = engine.describe(options.settings)
        self.greedy = Settings(selector=options.settings.selector)
        self._controls = controls
        self._answers = answers
        self.target_layers = range(-1, engine.target.config.num_hidden_layers)  # -1: the embedding
        self._layers: set[int] = set()  # whose features were kept when the texts were read
        self._read_for(self.suspects([]))

    def suspects(self, made: Sequence[Change]) -> list[Change]:
        """The changes worth trying on top of those already `made`."""
        overrides, dtype = combined(made)
        config = self.drafter.config.overridden(overrides)
        changes = suspects(self.run, config, self.engine.target.config, self.engine.chat.tokenizer)
        return [change for change in changes if not (dtype and change.dtype)]

    def climb(self, reached: Trial) -> tuple[Trial, Trial | None]:
        """Where the changes that clearly help lead, and the best change after that, if any."""
        for _ in range(_ROUNDS):
            candidate = self.best_after(reached)
            if candidate is None or not worth_keeping(reached, candidate):
                return reached, candidate
            reached = candidate
        return reached, None

    def retapped(self, baseline: Trial) -> Trial | None:
        """The best trial with each tap free to move to any of the target's layers, if one moves.

        All layers are kept for one short text only.
        """
        self.progress("Trying each layer id at every layer of the target", 0.9)
        text = read_once(self.engine.target, *self._controls[0], self.target_layers)
        few = [text.thinned(_FEW_ANCHORS)]

        def score(ids: list[int]) -> float:
            return fmean(self.scores([tapping(ids)], few, None)[0].likelihoods)

        in_force = self.drafter.config.target_layer_ids
        changes = [tapping(ids) for ids in sweep(in_force, self.target_layers, score, _PROMISING)]
        self._read_for(changes)
        if not changes:
            return None
        return best_of(baseline, [self.trial([change]) for change in changes])

    def best_after(self, reached: Trial) -> Trial | None:
        """The best trial with one more change; None if no change is promising.

        Every suspect is tried on a few anchors, and the best few then on all.
        """
        ranked = self._promising(reached.changes)
        if not ranked:
            return None
        # A few anchors find the setting, but may not tell its values apart.
        values = [change for change in ranked if change.setting == ranked[0].setting]
        chosen = ranked[:_FINALISTS] + values[:_FEW_VALUES]
        finalists = [change for change in ranked if change in chosen or change.declared]
        best = best_of(reached, [self.trial([*reached.changes, change]) for change in finalists])
        return replace(best, changes=self._net(best.changes))

    def _promising(self, made: list[Change]) -> list[Change]:
        """The further changes that make a few anchors likelier, the most helpful first."""
        changes = self.suspects(made)
        self._read_for(changes)
        few = [text.thinned(_FEW_ANCHORS) for text in self.user_texts[:1] + self.control_texts[:1]]

        def likelihood(tried: list[Change], done: int) -> float:
            words = " and ".join(change.words for change in tried) or "the drafter as it is"
            self.progress(f"Trying {words}", 0.2 + 0.7 * done / len(changes))
            scores = self.scores(tried, few, None)
            return fmean(nats for score in scores for nats in score.likelihoods)

        unchanged = likelihood(made, 0)
        scored = [
            (likelihood([*made, change], done), change) for done, change in enumerate(changes, 1)
        ]
        scored.sort(key=lambda pair: -pair[0])
        return [change for nats, change in scored if nats - unchanged > _PROMISING]

    def trial(self, changes: list[Change]) -> Trial:
        """Score the drafter with these changes, on every anchor of every text."""
        return Trial(
            changes,
            user_answers=self.scores(changes, self.user_texts, self.greedy),
            control=self.scores(changes, self.control_texts, self.greedy),
        )

    def scores(
        self, changes: Sequence[Change], texts: Sequence[ReadText], settings: Settings | None
    ) -> list[TextScore]:
        overrides, dtype = combined(changes)
        config = self.drafter.config
        drafter = self._float32_drafter if dtype else self.drafter
        proposer = proposer_class(config.method)(drafter.with_config(config.overridden(overrides)))
        slots = config.slots()
        return [
            TextScore(*foresight(self.engine.target, proposer, text, slots, settings), slots)
            for text in texts
        ]

    @cached_property
    def _float32_drafter(self) -> Drafter:
        """A second copy of the drafter. No plan keeps room for it, so it may run on the CPU."""
        models = self.options.models
        folder = hub.locate(str(models.drafter_source), models.drafter_revision, hub.DRAFTER_FILES)
        size = sum(weight.numel() for weight in self.drafter.parameters()) * torch.float32.itemsize
        device = self.drafter.device
        if free_bytes(device) < _ROOM_FOR_A_COPY * size:
            device = torch.device("cpu")
        return load_drafter(folder, None, device, torch.float32)

    def _net(self, changes: Sequence[Change]) -> list[Change]:
        """The changes, without any that a later one replaced or that only puts a setting back."""
        config = self.drafter.config
        latest = {tuple(change.overrides): change for change in changes}
        return [
            change
            for change in latest.values()
            if change.dtype or config.overridden(change.overrides) != config
        ]

    def _read_for(self, changes: Sequence[Change]) -> None:
        """Have the target read the texts, unless every layer that these changes need is kept."""
        layers = set(self.drafter.config.target_layer_ids)
        for change in changes:
            layers.update(change.overrides.get("target_layer_ids", ()))
        if layers <= self._layers:
            return
        self.progress("Reading the answers", 0.1)
        self._layers |= layers
        target = self.engine.target
        self.control_texts = [read_once(target, *text, self._layers) for text in self._controls]
        self.user_texts = [read_once(target, *text, self._layers) for text in self._answers]


def _last_anchors(trace: Trace) -> range:
    """The anchors at the answer's end, where a fault that grows with the position shows most."""
    end = len(trace.text_ids) - 1
    return range(max(len(trace.prompt.token_ids), end - SCORED_TOKENS), end)


def _control_texts(engine: TransformersEngine) -> list[_Text]:
    """The target's greedy answers to the control prompts, where they are worth predicting.

    They do not depend on the drafter, so they are kept for each target.
    """
    if engine.target not in _CONTROLS:
        texts = []
        tokenizer = engine.chat.tokenizer
        settings = Settings(max_new_tokens=_CONTROL_TOKENS)
        for question in _CONTROL_PROMPTS:
            messages = Request.of(question).messages
            prompt = engine.chat.render(messages, raw=not tokenizer.chat_template).token_ids
            commits = generate(engine.target, None, prompt, settings)
            answer = [token for commit in commits for token in commit.emitted]
            if can_be_a_control(answer, tokenizer.decode(answer, skip_special_tokens=True)):
                ids = prompt + answer
                texts.append((ids, range(len(prompt), len(ids) - 1)))
        _CONTROLS[engine.target] = texts
    return _CONTROLS[engine.target]
