"""Asks a language model. Only the providers and their transport need the `agents` extra."""
