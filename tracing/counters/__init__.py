"""What stock engines count: read from their logs, their `/metrics` and their responses."""
