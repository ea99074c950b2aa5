"""Reading, saving and deleting definitions."""
