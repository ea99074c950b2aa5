"""Declared indexes. They are rows of sortable keys in one shared table, so declaring one changes no schema."""
