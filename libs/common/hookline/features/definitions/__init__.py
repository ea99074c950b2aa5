"""The rules for checking and storing each kind of definition, shared by the API, dry runs and commands."""
