"""Reads an uploaded file of rows. The readers block, and are called from a thread."""
