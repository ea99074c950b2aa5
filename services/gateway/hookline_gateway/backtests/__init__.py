"""Backtests: replay the saved job and a draft on past events, with outside calls answered from the logs."""
