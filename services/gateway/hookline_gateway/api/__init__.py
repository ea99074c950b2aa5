"""The HTTP API: its routes, and a folder for each thing that several of them share."""
