"""Tenants' files. A blob is immutable and written first; the name that points to it commits with a transition."""

from hookline.features.files.reading import StoredFile, files_after, find_file, find_files
from hookline.features.files.removing import delete_batch_files, delete_file, sweep_files
from hookline.features.files.saving import BlobWriter, NameFile

__all__ = [
    "BlobWriter",
    "NameFile",
    "StoredFile",
    "delete_batch_files",
    "delete_file",
    "files_after",
    "find_file",
    "find_files",
    "sweep_files",
]
