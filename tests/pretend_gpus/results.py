"""Comparing all that a job printed and wrote on two machines."""

import gzip
import json
import re
import reprlib

import numpy as np
import torch
from safetensors.torch import load_file

# Keys whose values may differ between two machines: their names, memory and timings.
_OF_THE_MACHINE = re.compile(
    r"^(device|created|timings|phases|minutes|break-even)$|second|speed|_bytes$"
)


def assert_same_results(shell, expected_shell):
    """Check that a job ended well, with the results that it has in `expected_shell`."""
    for error in (expected_shell.error, shell.error):
        if error:
            raise error
    actual = results(shell)
    expected = results(expected_shell)
    assert expected, "the job gave no result"
    on_one_side = actual.keys() ^ expected.keys()
    assert not on_one_side, sorted(on_one_side)
    differences = []
    for place, value in expected.items():
        if not _same(actual[place], value):
            differences.append(f"{place}: {reprlib.repr(actual[place])}, not {reprlib.repr(value)}")
    assert not differences, "\n".join(differences)


def results(shell):
    """Each value that a job printed as JSON or wrote in a file, by a path that leads to it."""
    values = dict(_flat("printed", dict(enumerate(shell.printed))))
    for path in shell.folder.rglob("*"):
        if path.is_file():
            values.update(_flat(str(path.relative_to(shell.folder)), _contents(path)))
    return values


def _contents(path):
    """What a file of data holds. Of any other file, such as a page, only the name counts."""
    if path.name.endswith(".json.gz"):
        return json.loads(gzip.decompress(path.read_bytes()))
    if path.suffix == ".json":
        return json.loads(path.read_text())
    if path.suffix == ".safetensors":
        return load_file(path)
    if path.suffix == ".pt":
        return torch.load(path, "cpu")
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            return {name: array.tolist() for name, array in arrays.items()}
    return None


def _flat(place, value):
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        yield place, value
        return
    for key, inner in value.items():
        if not _OF_THE_MACHINE.search(str(key)):
            yield from _flat(f"{place}/{key}", inner)


def _same(actual, expected):
    """The CPU does the work on every machine, so the results are the same to the last bit."""
    if isinstance(expected, torch.Tensor):
        return torch.equal(actual, expected)
    return repr(actual) == repr(expected)  # so that NaN equals NaN
