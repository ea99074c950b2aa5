"""A batch or an element in hand: its log, what surrounds it, and what its templates see."""
