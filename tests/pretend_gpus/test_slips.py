"""Slips that a CPU cannot see, planted in the real source. The pretend cards must catch each."""

import inspect
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name

import pytest

from tests.pretend_gpus import machines
from tests.pretend_gpus.jobs import JOBS
from tests.pretend_gpus.results import assert_same_results

pytestmark = pytest.mark.slow


@dataclass(frozen=True)
class Edit:
    function: str
    right: str  # a piece of its source
    wrong: str  # what takes its place


@dataclass(frozen=True)
class Slip:
    edits: list[Edit]
    job: str
    machine: Callable
    error: str = "on the same device"


SLIPS = {
    "a tensor made with no device": Slip(
        [Edit("dflash2.model.drafter:Drafter.forward", "(rows, device=x.device)", "(rows)")],
        "trace",
        machines.one_card,
    ),
    "a CPU generator": Slip(
        [
            Edit("dflash2.decode:generate", "Generator(target.device)", "Generator()"),
            Edit("dflash2.sampling:draw", "device=generator.device", "device=weights.device"),
        ],
        "trace, DFlash",
        machines.one_card,
        error="for generator",
    ),
    "numpy on a card, in the page's thread": Slip(
        [Edit("tracing.engines.recorder:to_host", ".cpu().numpy()", ".numpy()")],
        "the page",
        machines.one_card,
        error="to numpy",
    ),
    "indices left on the CPU": Slip(
        [Edit("dflash2.penalties:Penalties.apply", "self._prompt.to(device)", "self._prompt")],
        "replay, a completion",
        machines.one_card,
    ),
    "a training batch left on the CPU": Slip(
        [Edit("dflash2.training.trainer:Trainer._batch", ".to(self.drafter.device)", "")],
        "train, fine-tuning",
        machines.one_card,
    ),
    "features not brought to the drafter's card": Slip(
        [Edit("dflash2.model.drafter:Drafter.extend", ".to(self.fc.weight)", ".float()")],
        "whatif",
        machines.two_cards,
    ),
    "ids not brought to the embedding's card": Slip(
        [Edit("dflash2.model.target:Target.embed", "ids.to(table.device)", "ids")],
        "inside",
        machines.two_cards,
    ),
    "a draft's q left on the drafter's card": Slip(
        [Edit("dflash2.verification:rejection_sample", "draft.q.to(device)", "draft.q")],
        "trace, DSpark",
        machines.two_cards,
    ),
    "a drafter taken to lie beside the head": Slip(
        [Edit("dflash2.model.target:Target.head", ".to(hidden.device)", "")],
        "trace",
        machines.drafter_away_from_the_head,
    ),
    "a drafter put on the first card, which is full": Slip(
        [Edit("dflash2.loading.checkpoint:_moved", ".to(device,", ".to(device.type,")],
        "trace",
        machines.first_card_full,
        error="out of memory",
    ),
    "the layers put on the first card, which is full": Slip(
        [Edit("dflash2.loading.placement:_fill", "places[name] = order[0]", "places[name] = 0")],
        "check",
        machines.first_card_full,
        error="out of memory",
    ),
}


def plant(edit, monkeypatch):
    """Replace a function's code by that of its edited source, for every module that holds it."""
    function = inspect.unwrap(resolve_name(edit.function))
    source = textwrap.dedent(inspect.getsource(function))
    assert source.count(edit.right) == 1, f"{edit.function} has changed, so plant the slip anew"
    namespace = dict(function.__globals__)
    exec(source.replace(edit.right, edit.wrong), namespace)
    faulty = inspect.unwrap(namespace[function.__name__])
    monkeypatch.setattr(function, "__code__", faulty.__code__)


@pytest.mark.parametrize("name", SLIPS)
def test_a_slip_passes_on_the_cpu_and_fails_on_cards(name, run_job, on_the_cpu, monkeypatch):
    slip = SLIPS[name]
    job = JOBS[slip.job]
    sound = on_the_cpu(job)
    assert run_job(job, slip.machine).error is None
    for edit in slip.edits:
        plant(edit, monkeypatch)
    assert_same_results(run_job(job, machines.cpu), sound)
    error = " ".join(str(run_job(job, slip.machine).error).split())
    assert slip.error in error
