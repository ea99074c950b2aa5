"""Scheduled jobs: firing them, and taking each run from its source to its end."""
