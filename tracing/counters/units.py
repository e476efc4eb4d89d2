"""What a reader is told that one reading of a server's counters is of."""


def unit_name(unit: str) -> str:
    """The word for a file's `unit`. In a report, "interval" always means a confidence interval."""
    return "period" if unit == "interval" else unit
