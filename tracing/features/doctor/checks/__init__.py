"""The checks that need no model. A file's `CHECKS` each yield the findings in some `Evidence`."""
