"""The `schema` command: the trace format's JSON Schema."""


def schema() -> None:
    """Print the trace format's JSON Schema."""
    from tracing.cli.console import print_json
    from tracing.format.trace import json_schema

    print_json(json_schema())
