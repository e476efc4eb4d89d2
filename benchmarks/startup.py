"""How long the command takes to give its help."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks.timing import Rows, in_turns, ratio


def help_text(work: Path) -> Rows:
    """Time `--help` against a Python that only imports Typer.

    Both sides have their bytecode cached, as after an install.
    """
    keep_bytecode = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(work / "pyc")}
    run = partial(subprocess.run, check=True, capture_output=True, env=os.environ | keep_bytecode)
    command = Path(sys.executable).with_name("dflash2-lens")
    import_typer = partial(run, [sys.executable, "-c", "import typer"])
    for words in (["--help"], ["trace", "--help"]):
        print_help = partial(run, [command, *words])
        print_help()  # writes the bytecode
        times = in_turns(print_help, import_typer, rounds=20)
        yield f"`{' '.join(words)}` over `import typer`", ratio(*times)
