"""The runs of the demo pair that the tests probe, and the recordings of those probes."""

import gzip
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pandas as pd
from pydantic import TypeAdapter

import tracing
from dflash2 import load_drafter, save_drafter
from tests.planted import FAULTS, FURTHER, HELD_OUT, LAYERS, planted
from tracing.bundled.assets import asset
from tracing.bundled.gallery import example
from tracing.features.doctor import consultation as diagnose
from tracing.features.doctor.experiment import Experiment
from tracing.features.doctor.probing import search
from tracing.format.trace import Trace
from tracing.request.flags import for_the_command_line

FOLDER = Path(__file__).parent
EXAMPLES = ("arithmetic", "prose", "japanese", "fault")
DRAFTER_OF_FAULT = {
    "layer ids reversed": "demo",
    "anchor's row drafts": "demo-dflash",
    "RoPE's layout": "demo-dspark",
    "linear RoPE scaling": "demo-dflash",
    "layer ids two too low": "demo-dflash",
    "two settings at once": "demo-dspark",
    "layer ids all the last": "demo",
    "norms plus one": "demo-dflash",
    "a layer lost": "demo-dflash",
    "another activation": "demo-dflash",
}
LAYER_SHIFTS = {"layer ids one too high": 1, "layer ids one too low": -1}
OVERRIDDEN_THETA = "RoPE theta overridden"
CASES = (*EXAMPLES, *DRAFTER_OF_FAULT, *LAYER_SHIFTS, OVERRIDDEN_THETA)
_EXPERIMENT = TypeAdapter(Experiment)


@dataclass(frozen=True)
class Probe:
    trace: Trace
    experiment: Experiment
    findings: pd.DataFrame  # in the command line's words
    texts_read: int = 0  # by the target


def run_case(case, folder):
    """Give the case's trace. A faulty drafter, if it has one, is written to `folder`."""
    if case in EXAMPLES:
        return example(case)
    source = example("arithmetic")
    if case == OVERRIDDEN_THETA:
        return tracing.replay(source, overrides={"rope_theta": 100}, device="cpu")
    if case in LAYER_SHIFTS:
        shifted = {"target_layer_ids": [layer + LAYER_SHIFTS[case] for layer in LAYERS]}
        drafter = load_drafter(asset("drafters", "dflash2"), overrides=shifted, device="cpu")
        save_drafter(drafter, folder)
        return tracing.replay(source, drafter=folder, device="cpu")
    fault = next(fault for fault in FAULTS + HELD_OUT + FURTHER if fault.name == case)
    options = planted(fault, DRAFTER_OF_FAULT[case], folder)
    return tracing.replay(prompt=source.prompt.text, completion=source.output.text[:170], **options)


def probe_live(trace):
    """Run `doctor --probe` with the real models, and keep what its search measured."""
    experiments = []
    run_experiment = search.experiment

    def keep_experiment(*arguments):
        experiments.append(run_experiment(*arguments))
        return experiments[-1]

    with (
        mock.patch.object(search, "experiment", keep_experiment),
        mock.patch.object(search, "read_once", wraps=search.read_once) as read_once,
    ):
        diagnosis = diagnose.doctor([trace], True, {"device": "cpu"})
    (experiment,) = experiments
    return Probe(trace, experiment, findings_frame(diagnosis), read_once.call_count)


def findings_frame(diagnosis):
    frame = pd.DataFrame(for_the_command_line(diagnosis.rows()))
    frame.attrs["verdict"] = for_the_command_line(diagnosis.verdict.row())
    return frame


def save_recording(case, trace, experiment):
    data = _EXPERIMENT.dump_json(experiment)
    _path(case, "experiment").write_bytes(gzip.compress(data, mtime=0))
    if case not in EXAMPLES:
        trace.save(_path(case, "trace"))


def recorded_experiment(case):
    return _EXPERIMENT.validate_json(gzip.decompress(_path(case, "experiment").read_bytes()))


def recorded_trace(case):
    if case in EXAMPLES:
        return example(case)
    return tracing.load(_path(case, "trace"))


def _path(case, part):
    name = case.lower().replace("'", "").replace(" ", "-")
    return FOLDER / "recorded" / f"{name}.{part}.json.gz"
