"""Turns what other systems send into events: CloudEvents, Debezium's changes, and the bodies of web requests."""
