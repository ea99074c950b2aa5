"""Other people's clients. A package, so that its servers end with the last of its tests."""
