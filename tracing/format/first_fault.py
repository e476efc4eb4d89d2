"""Making validation stop at a list's first fault.

pydantic otherwise describes every fault, and a million wrong entries then take a gigabyte.
"""

from typing import Any


def stop_at_first_fault(schema: Any) -> Any:
    """Set `fail_fast` on every list, tuple and dict in a pydantic core schema, and return it."""
    if isinstance(schema, dict):
        if schema.get("type") in ("list", "tuple", "dict"):
            schema["fail_fast"] = True
        for part in schema.values():
            stop_at_first_fault(part)
    elif isinstance(schema, list):
        for part in schema:
            stop_at_first_fault(part)
    return schema
