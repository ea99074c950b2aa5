"""The bus of a cluster."""

from hookline.bus.kafka.bus import KafkaBus

__all__ = ["KafkaBus"]
