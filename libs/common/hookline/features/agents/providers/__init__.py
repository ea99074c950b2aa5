"""A module for each provider. These alone need the `agents` extra."""
