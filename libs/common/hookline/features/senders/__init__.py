"""Reads other systems' formats into events."""
