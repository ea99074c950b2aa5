"""Writes to records: checked against their entity, and committed with their event."""
