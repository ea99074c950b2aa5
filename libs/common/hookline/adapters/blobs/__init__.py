"""The file store: immutable blobs, by key, in a folder or on S3."""

from hookline.adapters.blobs.store import FileStore, one_chunk, prepended

__all__ = ["FileStore", "one_chunk", "prepended"]
