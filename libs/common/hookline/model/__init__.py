"""Definitions, events, log entries and messages. Nothing here does I/O."""
