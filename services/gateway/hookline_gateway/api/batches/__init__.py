"""Choosing, showing and changing batches and dead letters."""
