"""The `loop` action, its items and its progress."""
