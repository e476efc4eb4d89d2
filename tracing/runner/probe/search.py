"""Running the probe's trials. All see a few anchors, and the best few then see them all."""

from collections.abc import Sequence
from statistics import fmean
from weakref import WeakKeyDictionary

import torch

from dflash2 import hub
from dflash2.checkpoint import load_drafter
from dflash2.proposers import proposer_class
from dflash2.settings import Settings
from dflash2.target import Target
from dflash2.trials import ReadText, foresight, read_once
from tracing.analysis.doctor.experiment import LONG_CONTEXT, Change, Experiment, Score, Trial
from tracing.engines.interface import Progress, silent
from tracing.engines.pytorch import TransformersEngine
from tracing.format.trace import Trace
from tracing.request.options import Options
from tracing.request.request import Request
from tracing.runner.probe.suspects import suspects

# Short, in English, and answered mostly in their own words.
_CONTROL_PROMPTS = (
    "A farm has 6 barns with 14 cows in each barn, and sells 20 cows. How many cows are left?",
    "Lena buys 3 notebooks for 4 dollars each and 2 pens for 2 dollars each. What does she pay?",
)
_CONTROL_TOKENS, _ANSWER_TOKENS, _FEW_ANCHORS, _FINALISTS, _SHORT_CONTEXT = 64, 160, 8, 3, 128
_PROMISING = 0.02  # nats a slot over the settings in force
_CONTROLS: WeakKeyDictionary[Target, list[tuple[list[int], range]]] = WeakKeyDictionary()


def experiment(
    engine: TransformersEngine,
    traces: Sequence[Trace],
    options: Options,
    progress: Progress = silent,
) -> Experiment:
    assert engine.drafter is not None
    config, run = engine.drafter.config, engine.describe(options.settings)
    changes = suspects(run, config, engine.target.config, engine.chat.tokenizer)
    layers = {i for x in changes for i in config.overridden(x.overrides).target_layer_ids}
    layers |= set(config.target_layer_ids)
    progress("Answering the control prompts", 0)
    control = [read_once(engine.target, *text, layers) for text in _control_texts(engine)]
    progress("Reading the answers", 0.1)
    own = [read_once(engine.target, x.text_ids, _last_anchors(x), layers) for x in traces]
    greedy, slots = Settings(selector=options.settings.selector), config.slots()

    def scores(change: Change, texts: Sequence[ReadText], settings: Settings | None) -> list[Score]:
        drafter = engine.drafter
        assert drafter is not None
        if change.dtype:
            folder = hub.locate(
                str(options.models.drafter_source),
                options.models.drafter_revision,
                hub.DRAFTER_FILES,
            )
            drafter = load_drafter(folder, None, drafter.device, torch.float32)
        proposer = proposer_class(config.method)(
            drafter.with_config(config.overridden(change.overrides))
        )
        return [Score(*foresight(engine.target, proposer, x, slots, settings)) for x in texts]

    def trial(change: Change) -> Trial:
        return Trial(change, scores(change, own, greedy), scores(change, control, greedy))

    unchanged, first = Change("", "", "", {}), []
    few = [text.thinned(_FEW_ANCHORS) for text in (own[0], control[0])]
    for done, change in enumerate([unchanged, *changes]):
        progress(f"Trying {change.words or 'it as it is'}", 0.2 + 0.6 * done / len(changes))
        first.append(fmean(x for score in scores(change, few, None) for x in score.likelihoods))
    gains = [(x - first[0], i) for i, x in enumerate(first[1:])]
    ranked = [i for gain, i in sorted(gains, reverse=True) if gain > _PROMISING]
    progress("Trying the best on all the text", 0.8)
    long = [text for text in own if text.anchors.start > LONG_CONTEXT]
    return Experiment(
        baseline=trial(unchanged),
        finalists=[trial(changes[i]) for i in ranked[:_FINALISTS]],
        tried=list(dict.fromkeys(change.setting for change in changes)),
        shortened=scores(unchanged, [x.last(_SHORT_CONTEXT) for x in own], greedy)
        if long
        else None,
    )


def _last_anchors(trace: Trace) -> range:
    """The answer's end, where a fault that grows with the position shows most."""
    end = len(trace.text_ids) - 1
    return range(max(len(trace.prompt.token_ids), end - _ANSWER_TOKENS), end)


def _control_texts(engine: TransformersEngine) -> list[tuple[list[int], range]]:
    """The target's own greedy answers, which do not depend on the drafter."""
    from dflash2.decode import generate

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
