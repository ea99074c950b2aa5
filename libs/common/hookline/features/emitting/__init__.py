"""The `emit_event` action, and the outlets by which its events reach Kafka topics."""
