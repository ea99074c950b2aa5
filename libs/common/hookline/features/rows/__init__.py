"""Reads the rows of CSV, Excel, NDJSON and JSON files, for imports and for loops."""
