"""The HTTP API. A package, so that its servers end with the last of its tests."""
