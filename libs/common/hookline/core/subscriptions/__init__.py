"""Brings events to the batches that wait for them, or that they cancel, whichever of the two comes first."""
