class ClusterError(Exception):
    """A part of the cluster cannot run. The message says which, and why."""
