"""Streams, which are batches and the elements of loops: their logs, their listings, and what their templates see."""
