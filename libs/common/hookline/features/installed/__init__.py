"""Finds what this installation has: the action types, rules and tables of the core, the features and extensions."""
