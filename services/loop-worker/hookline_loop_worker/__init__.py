"""Runs the elements of loops."""
