"""The commands, as Typer functions. Each imports what is slow to load only when it runs."""
