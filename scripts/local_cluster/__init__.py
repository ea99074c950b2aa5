"""Kafka, PostgreSQL and Hookline's services as local processes, for `scripts/local-cluster` and for tests."""
