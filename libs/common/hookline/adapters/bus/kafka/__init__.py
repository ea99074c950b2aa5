"""The bus of a cluster."""

from hookline.adapters.bus.kafka.bus import KafkaBus

__all__ = ["KafkaBus"]
