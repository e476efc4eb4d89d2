"""One folder a feature, with its model work, its statistics and its report.

A feature's `__init__` offers its operations. pyproject.toml declares which may import which.
"""
