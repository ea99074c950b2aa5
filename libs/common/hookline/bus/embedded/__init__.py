"""The bus of the embedded mode."""

from hookline.bus.embedded.bus import EmbeddedBus

__all__ = ["EmbeddedBus"]
