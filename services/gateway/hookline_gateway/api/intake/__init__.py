"""Taking in events and web requests."""
