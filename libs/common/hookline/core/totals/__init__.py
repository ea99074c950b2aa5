"""Counts of what has happened to each tenant's batches. They outlive the batches, and no retry changes them."""
