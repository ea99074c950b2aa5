"""Turns what commits into metrics and spans, and answers scrapes."""
