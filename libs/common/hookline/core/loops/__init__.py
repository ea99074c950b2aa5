"""Stores loops: their items and their progress. The `loop` action itself is a feature."""
