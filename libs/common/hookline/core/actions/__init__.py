"""The interface of action types, and the few types that belong to no feature."""
