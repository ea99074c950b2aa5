"""Record writes and operations, which before jobs may refuse."""
