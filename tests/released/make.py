"""Writes what a release promised: PYTHONPATH=RELEASE python tests/released/make.py NAME

RELEASE is a checkout of that release. The folder NAME is written once, and never again.
"""

import gzip
import json
import os
import re
import shutil
import sys
import tempfile
from contextlib import chdir
from dataclasses import asdict
from pathlib import Path
from unittest.mock import patch

import observe
from observe import EXAMPLES, FIXTURES, FLAGS, PAIR, command
from tracing.format.prompts import read_prompts
from tracing.runner.options import resolve

import tracing
from tests import tiny
from tracing.engines.pytorch import TransformersEngine
from tracing.format.trace import content_hash
from tracing.runner import kept
from tracing.runner.batch import prompts_hash, run_batch

TRAIN = "train --target target --prompts lessons.txt --steps 60 --device cpu --max-new-tokens 20"
SHAPE = "--block-size 4 --set selector_rank=8 --set num_hidden_layers=1 --set intermediate_size=48"


def stored_files():
    """What users have on disk, each made as the release made it."""
    os.environ["DFLASH2_LENS_HOME"] = "home"
    tiny.target().save_pretrained("target")
    tiny.tokenizer().save_pretrained("target")
    Path("prompts.txt").write_text("one\ntwo\nthree\nfour\n")
    Path("lessons.txt").write_text("one\ntwo\nthree\nfour\n" * 3)
    layers = ("--set", 'layer_types=["full_attention"]')
    assert command(*TRAIN.split(), *SHAPE.split(), *layers, "--out", "drafter")[0] == 0
    shutil.rmtree("drafter/work")
    Path("lessons.txt").unlink()
    tracing.record("one", **PAIR).save(kept.new_folder("one") / "0000.json.gz")

    questions, options = read_prompts("prompts.txt"), resolve(PAIR)
    mark = content_hash(prompts_hash(questions), asdict(options))[:8]
    for folder, count in ((Path("prompt-folder"), 2), (kept.new_folder(f"prompts {mark}"), 1)):
        batch = run_batch(questions, options, folder)
        for _ in range(count):
            next(batch)
        batch.close()

    answer, calls = TransformersEngine.answer, iter(range(3))

    def interrupted(*arguments):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return answer(*arguments)

    words = ("bench", *FLAGS, "--prompts", "prompts.txt", "--out")
    with patch.object(TransformersEngine, "answer", interrupted):
        assert command(*words, "bench")[0] == 130
    assert command(*words, "whole-bench")[0] == 0
    (Path("whole-bench") / "report.html").unlink()


def doctor_codes():
    table = (Path(tracing.__file__).parents[1] / "docs" / "diagnosing.md").read_text()
    cells = re.findall(r"^\| (`.*?`) \|", table.partition("## The doctor")[2], re.M)
    return sorted(code for cell in cells for code in re.findall(r"`(.*?)`", cell))


def figures():
    traces = [
        str(p.relative_to(observe.ROOT)) for f in (EXAMPLES, FIXTURES) for p in sorted(f.iterdir())
    ]
    examples = [name for name in traces if name.endswith(".gz")]
    greedy = [name for name in examples if re.search("arithmetic|code|prose|rescue", name)]
    sets = [*([name] for name in traces), examples, greedy]
    pairs = [(examples[0], name) for name in examples]
    pairs += [
        (f"tests/fixtures/v1/{a}.json", "tests/fixtures/v1/replay.json")
        for a in ("dflash2", "dspark")
    ]
    with chdir(observe.ROOT):
        return {
            "sets": [[names, observe.figures(names)] for names in sets],
            "pairs": [[names, observe.answer("compare", *names)] for names in pairs],
        }


if __name__ == "__main__":
    out = Path(__file__).resolve().parent / sys.argv[1]
    (out / "files").mkdir(parents=True)
    with chdir(out / "files"):
        stored_files()
    with tempfile.TemporaryDirectory() as work, chdir(work):
        shutil.copytree(out / "files", work, dirs_exist_ok=True)
        surface = {"results": observe.results(), "signatures": observe.signatures()}
    options = asdict(resolve({}))
    surface |= {"flags": observe.flags(), "doctor codes": doctor_codes()}
    surface["options"] = options.pop("models") | options.pop("settings") | options
    text = re.sub(r"\n {3,}", " ", json.dumps(surface, indent=1))
    (out / "surface.json").write_text(text + "\n")
    (out / "figures.json.gz").write_bytes(gzip.compress(json.dumps(figures()).encode(), mtime=0))
