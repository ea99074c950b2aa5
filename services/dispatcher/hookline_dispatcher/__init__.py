"""Matches events to jobs. Also fires timers and schedules, wakes stalled work and deletes old data."""
