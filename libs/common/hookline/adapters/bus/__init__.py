"""Carries messages between services, at least once: Kafka in a cluster, a file in the embedded mode."""
