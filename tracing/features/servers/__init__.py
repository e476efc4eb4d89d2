"""What a stock server gives with no tap: its counters, and a log of its answers.

`summarize_counters` works out the figures in a file that `tracing.counters` has read. `collect`
asks a server some prompts, and writes a log that can be replayed.
"""

from tracing.features.servers.collection import collect
from tracing.features.servers.counter_report import counters_report, counters_table
from tracing.features.servers.counter_summary import CounterSummary, summarize_counters
from tracing.features.servers.stock_server import is_stock

__all__ = [
    "CounterSummary",
    "collect",
    "counters_report",
    "counters_table",
    "is_stock",
    "summarize_counters",
]
