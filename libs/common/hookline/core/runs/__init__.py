"""Runs: the rows that count the batches of one firing of a schedule."""
