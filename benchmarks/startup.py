"""How long the command takes to give its help."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks.timing import Rows, in_turns, ratio


def help_text(work: Path) -> Rows:
    """Both sides have their bytecode cached, as after an install."""
    cached = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(work / "pyc")}
    run = partial(subprocess.run, check=True, capture_output=True, env=cached)
    bare, command = (
        [sys.executable, "-c", "import typer"],
        Path(sys.executable).with_name("dflash2-lens"),
    )
    for words in (["--help"], ["trace", "--help"]):
        run([command, *words])
        times = in_turns(partial(run, [command, *words]), partial(run, bare), rounds=20)
        yield f"`{' '.join(words)}` over `import typer`", ratio(*times)
