"""Gives stored events to a job again."""
