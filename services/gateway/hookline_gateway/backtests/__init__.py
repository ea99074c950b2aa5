"""Backtests: a draft beside the saved job, on past events, answered from the logs."""
