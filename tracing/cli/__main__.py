"""`python -m tracing.cli` is the `dflash2-lens` command."""

from tracing.cli.main import main

if __name__ == "__main__":
    main()
