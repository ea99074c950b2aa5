"""Scheduled jobs: when they are due, and their runs. A run makes batches from the items of the job's source."""
