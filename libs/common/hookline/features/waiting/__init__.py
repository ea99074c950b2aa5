"""The actions that wait for a time, a person or an event, and the list of open approvals."""
