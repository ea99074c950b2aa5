"""The `loop` action, which runs actions for each item of a source. Its rows and items are stored by `core/loops`."""
