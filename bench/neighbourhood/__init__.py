"""The parts of `neighbours.py`: a quiet tenant, what its neighbours do, and the cluster that they share."""
