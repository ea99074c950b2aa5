"""A folder for each feature, with its tables, queries, writes and action types."""
