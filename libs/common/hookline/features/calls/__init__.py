"""Calls to other systems over HTTP, and replies to web requests."""
