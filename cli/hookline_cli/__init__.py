"""The `hookline` command: the only place that puts services together."""
