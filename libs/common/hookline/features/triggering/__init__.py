"""The `trigger_job` action: one job starts another."""
