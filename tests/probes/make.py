"""Record real probes of the demo pair: python -m tests.probes.make [CASE...]"""

import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.probes.cases import CASES, probe_live, run_case, save_recording


def record(case):
    # The trace names its drafter's folder, so that folder is a relative one.
    with TemporaryDirectory() as folder, chdir(folder):
        probe = probe_live(run_case(case, Path("planted")))
    save_recording(case, probe.trace, probe.experiment)
    print(f"{case}: {probe.findings.attrs['verdict']['text']}")


if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        record(name)
