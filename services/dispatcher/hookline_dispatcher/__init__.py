"""Matches events to jobs, and keeps the clock."""
