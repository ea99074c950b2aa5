"""The action types, a file each. `base` is the interface that they and extensions share."""
