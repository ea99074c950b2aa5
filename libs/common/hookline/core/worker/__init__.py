"""Reads a topic and shares the work out among tenants. It knows no action."""
