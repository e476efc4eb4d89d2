"""Pins a release: `python -m tests.released.make COMMIT`, in a checkout of that commit.

It writes the folder tests/released/COMMIT once, and never again. Add the commit to `RELEASES`
afterwards. Only this package may lean on the release's internals.
"""
