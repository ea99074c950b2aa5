"""What every route needs of HTTP: bodies, replies, problems, preconditions and repeats."""
