"""Running code in a process of its own, under a cap on its memory and its processor time."""

import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

# The process watches its own resident memory. A cap on its address space would also count what
# pyarrow's allocator reserves and never touches.
_PRELUDE = """
import atexit, json, os, re, resource, sys, threading, time

report, most_mib, most_seconds = json.loads(sys.argv.pop(1))
resource.setrlimit(resource.RLIMIT_CPU, (most_seconds, most_seconds))
# No allocation between two looks can go far past the cap.
resource.setrlimit(resource.RLIMIT_DATA, ((most_mib + 3072) << 20,) * 2)

def peak_mib():
    with open("/proc/self/status") as status:
        return int(re.search(r"VmHWM:\\s*(\\d+)", status.read())[1]) >> 10

def write_peak():
    with open(report, "w") as file:
        file.write(str(peak_mib()))

def watch():
    while peak_mib() <= most_mib:
        time.sleep(0.02)
    write_peak()
    os._exit(1)

atexit.register(write_peak)
threading.Thread(target=watch, daemon=True).start()
"""
_COMMAND = "import runpy; runpy.run_module('tracing.cli', run_name='__main__')"


@dataclass(frozen=True)
class Capped:
    status: int
    out: str
    err: str
    peak_mib: int


def run_code(code, *arguments, mib, seconds):
    """Run Python code, and fail the test if it passes `mib` of memory or `seconds` of CPU time.

    Waiting does not count as time, so a busy machine does not fail a test.
    """
    if sys.platform != "linux":
        pytest.skip("The peak of a process's memory is read from Linux's /proc.")
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "peak")
        limits = json.dumps([str(report), mib, seconds])
        command = [sys.executable, "-c", _PRELUDE + code, limits, *map(str, arguments)]
        process = subprocess.run(command, capture_output=True, text=True, check=False)
        assert report.exists(), f"It was killed, as after {seconds} s of CPU.\n{process.stderr}"
        peak_mib = int(report.read_text())
    assert peak_mib <= mib, f"It took {peak_mib} MiB or more, and the cap is {mib}."
    return Capped(process.returncode, process.stdout, process.stderr, peak_mib)


def run_command(*arguments, mib, seconds):
    """Run `dflash2-lens` with these arguments, as `run_code` does."""
    return run_code(_COMMAND, *arguments, mib=mib, seconds=seconds)
