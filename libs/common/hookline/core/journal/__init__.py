"""Commits transitions in groups, and sends their messages."""
