"""Commits transitions (sets of writes that succeed or fail together) in groups, and sends their messages."""
