"""Before jobs: jobs that accept, reject or defer a record write or an operation before it happens.

The stored state of one such decision is a `Process`, as the API calls it.
"""
