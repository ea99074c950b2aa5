"""Records: the data that tenants keep in Hookline, its store, and the actions that read and write it."""
