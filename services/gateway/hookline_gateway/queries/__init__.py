"""Queries that only the gateway makes."""
