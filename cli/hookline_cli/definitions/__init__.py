"""Definitions in files: finding, reading, checking and saving them."""
