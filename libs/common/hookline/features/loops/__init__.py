"""The `loop` action and its sources. The rows and items that it works with are in `core/loops`."""
