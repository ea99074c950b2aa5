"""Delivers queued mail."""
