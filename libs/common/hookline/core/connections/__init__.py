"""The gate of each connection: its rate, its calls in flight, whether it is up, and the calls that wait for it."""
