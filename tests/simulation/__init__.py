"""A whole cluster in one thread, on virtual time. A seed decides everything that happens."""
