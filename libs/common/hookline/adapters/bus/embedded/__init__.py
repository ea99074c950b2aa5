"""The bus of the embedded mode."""

from hookline.adapters.bus.embedded.bus import EmbeddedBus

__all__ = ["EmbeddedBus"]
