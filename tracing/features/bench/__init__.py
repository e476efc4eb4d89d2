"""The published experiment on the user's own models: plain decoding against drafters.

`run_benchmark` measures into a folder, and resumes.
"""

from tracing.features.bench.benchmark import BenchmarkPlan, run_benchmark

__all__ = ["BenchmarkPlan", "run_benchmark"]
