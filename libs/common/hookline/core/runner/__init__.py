"""Drives streams. The executor, the loop worker and the gateway all use this one runner."""
