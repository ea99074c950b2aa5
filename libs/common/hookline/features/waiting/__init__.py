"""The `delay` and `approval` actions, which wait for a time or a person, and the list of open approvals."""
