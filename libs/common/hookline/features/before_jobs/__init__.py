"""Asks the before jobs, one after another, and acts on what they decide."""
