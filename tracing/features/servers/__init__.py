"""What a stock server gives with no tap: its counters, and a log of its answers.

`summarize_counters` works out the figures in a file that `tracing.counters` has read. `collect`
asks a server some prompts, and writes a log that can be replayed. `compare_servers` says whether
drafting pays, and `fewer_drafts` estimates what shorter steps would give.
"""

from tracing.features.servers.collection import collect
from tracing.features.servers.counter_report import counters_report, counters_table
from tracing.features.servers.counter_summary import CounterSummary, summarize_counters
from tracing.features.servers.fewer_drafts import FewerDrafts, fewer_drafts
from tracing.features.servers.server_comparison import ServerComparison, compare_servers
from tracing.features.servers.server_files import server_files
from tracing.features.servers.stock_server import is_stock

__all__ = [
    "CounterSummary",
    "FewerDrafts",
    "ServerComparison",
    "collect",
    "compare_servers",
    "counters_report",
    "counters_table",
    "fewer_drafts",
    "is_stock",
    "server_files",
    "summarize_counters",
]
