"""The program that `merge_pdfs` runs: `pdf_joiner.py FOLDER COUNT`. If it fails, it prints `[part, reason]`."""

import json
import logging
import resource
import sys
from pathlib import Path
from typing import IO, TYPE_CHECKING

if TYPE_CHECKING:
    from pypdf import PdfWriter

MOST_MEMORY_BYTES = 2 << 30
HEADER_WITHIN_BYTES = 1_024


def part_path(folder: Path, index: int) -> Path:
    return folder / f"{index}.pdf"


def result_path(folder: Path) -> Path:
    return folder / "merged.pdf"


def join(folder: Path, count: int) -> tuple[int | None, str] | None:
    from pypdf import PdfWriter  # here, so that the services need not load it

    writer = PdfWriter()
    index = None
    try:
        for index in range(count):
            with part_path(folder, index).open("rb") as part:
                _append(writer, part)
        index = None
        writer.write(result_path(folder))
    except MemoryError:
        return None, f"merging the PDFs is past the limit of {MOST_MEMORY_BYTES >> 30} GiB of memory"
    except Exception as error:  # pypdf meets a broken file with errors of every class
        what = "the merged PDF could not be written" if index is None else "is not a readable PDF"
        return index, f"{what}: {str(error) or type(error).__name__:.200}"
    return None


def _append(writer: "PdfWriter", part: IO[bytes]) -> None:
    from pypdf import PdfReader

    if b"%PDF-" not in part.read(HEADER_WITHIN_BYTES):
        raise ValueError("it does not start with %PDF")
    reader = PdfReader(part)
    if reader.is_encrypted and not reader.decrypt(""):
        raise ValueError("it needs a password")
    if not reader.pages:
        raise ValueError("it has no pages")
    writer.append(reader)
    reader.resolved_objects.clear()  # the writer has its own copies, and holds on to the reader


if __name__ == "__main__":
    logging.disable()  # pypdf warns of each flaw that it mends, quoting the tenant's file
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY_BYTES, MOST_MEMORY_BYTES))
    if failure := join(Path(sys.argv[1]), int(sys.argv[2])):
        print(json.dumps(failure))
