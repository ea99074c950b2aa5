"""Debounce, concurrency and throttle: when a batch may start."""
