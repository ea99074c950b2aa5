"""The file store: immutable blobs, by key, in a folder or on S3."""

from hookline.store.files.store import FileStore

__all__ = ["FileStore"]
