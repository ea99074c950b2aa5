"""Actions that wait for a time or a person."""
