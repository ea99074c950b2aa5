"""The world outside the process: database, file store, bus, HTTP, telemetry, clock and settings."""
