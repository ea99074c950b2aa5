"""Accepts events and web requests, serves the API, and runs synchronous jobs."""
