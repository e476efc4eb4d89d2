from tracing.cli.console import print_json
from tracing.format.trace import json_schema


def schema() -> None:
    """Print the trace format's JSON Schema."""
    print_json(json_schema())
