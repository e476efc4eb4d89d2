"""Checking a machine on random models, before any download. Importing this loads torch.

`selftest` runs every check, and gives a `Report`.
"""

from tracing.features.selftest.all_checks import selftest
from tracing.features.selftest.outcome import Report

__all__ = ["Report", "selftest"]
