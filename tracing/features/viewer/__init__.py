"""The reports that stand beside a trace or a set, in the page and in an exported one.

`trace_reports` and `set_reports` put the doctor's findings with the charts and the details.
"""

from tracing.features.viewer.reports import set_reports, trace_reports

__all__ = ["set_reports", "trace_reports"]
