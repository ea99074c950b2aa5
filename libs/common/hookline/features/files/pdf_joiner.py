"""The program that `merge_pdfs` runs: `pdf_joiner.py FOLDER COUNT`. If it fails, it prints `[part, reason]`."""

import json
import logging
import sys
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from hookline.sharing.children import limit_this_process, out_of_memory

if TYPE_CHECKING:
    from pypdf import PdfReader, PdfWriter

DOING = "merging the PDFs"
HEADER_WITHIN_BYTES = 1_024
MOST_FIELD_DEPTH = 100  # a broken file's fields may be their own parents


def part_path(folder: Path, index: int) -> Path:
    return folder / f"{index}.pdf"


def result_path(folder: Path) -> Path:
    return folder / "merged.pdf"


def join(folder: Path, part_count: int) -> tuple[int | None, str] | None:
    from pypdf import PdfWriter  # here, so that the services need not load it

    writer = PdfWriter()
    field_names: set[str] = set()
    index = None
    try:
        for index in range(part_count):
            with part_path(folder, index).open("rb") as part:
                _append(writer, part, field_names, index + 1)
        index = None
        writer.write(result_path(folder))
    except MemoryError:
        return None, out_of_memory(DOING)
    except Exception as error:  # for a broken file, pypdf can raise any class of error
        what = "the merged PDF could not be written" if index is None else "is not a readable PDF"
        return index, f"{what}: {str(error) or type(error).__name__:.200}"
    return None


def _append(writer: "PdfWriter", part: IO[bytes], field_names: set[str], number: int) -> None:
    from pypdf import PdfReader

    if b"%PDF-" not in part.read(HEADER_WITHIN_BYTES):
        raise ValueError("it does not start with %PDF")
    reader = PdfReader(part)
    if reader.is_encrypted and not reader.decrypt(""):
        raise ValueError("it needs a password")
    if not reader.pages:
        raise ValueError("it has no pages")
    _keep_fields_apart(reader, field_names, number)
    _keep_links_within(reader)
    writer.append(reader)
    _carry_form_settings(reader, writer)
    reader.resolved_objects.clear()  # the writer has its own copies, and holds on to the reader


def _entry(holder: Any, *keys: str) -> Any:
    """What lies at a path of keys, or None."""
    for key in keys:  # unlike `get`, [] follows references
        holder = holder[key] if isinstance(holder, dict) and key in holder else None
    return holder


def _annotations(reader: "PdfReader", subtype: str) -> Iterator[Any]:
    for page in reader.pages:
        if isinstance(listed := _entry(page, "/Annots"), list):
            yield from (found for each in listed if _entry(found := each.get_object(), "/Subtype") == subtype)


def _keep_fields_apart(reader: "PdfReader", taken: set[str], number: int) -> None:
    """To a viewer, fields of one name are one field. A name that an earlier part has gets this part's number."""
    from pypdf.generic import NameObject, TextStringObject

    roots = {id(root): root for widget in _annotations(reader, "/Widget") if (root := _outermost_named(widget))}
    own = dict.fromkeys(str(root["/T"]) for root in roots.values())
    clashing = [name for name in own if name in taken]
    taken.update(own)
    renamed = {}
    for name in clashing:
        renamed[name] = next(new for n in count(number) if (new := f"{name}_{n}") not in taken)
        taken.add(renamed[name])
    for root in roots.values():
        if new_name := renamed.get(str(root["/T"])):
            root[NameObject("/T")] = TextStringObject(new_name)


def _outermost_named(field: Any) -> Any:
    """The field that gives this one the first part of its dotted name."""
    named = None
    for _ in range(MOST_FIELD_DEPTH):
        if not isinstance(field, dict):
            break
        named, field = field if "/T" in field else named, _entry(field, "/Parent")
    return named


def _keep_links_within(reader: "PdfReader") -> None:
    """A link to a named place would lead to the first part that has the name, so it gets the place itself."""
    from pypdf.generic import NameObject

    places = reader.named_destinations
    for link in _annotations(reader, "/Link") if places else ():
        holder, key = (link["/A"], "/D") if _entry(link, "/A", "/S") == "/GoTo" else (link, "/Dest")
        if isinstance(name := _entry(holder, key), str) and name in places:
            holder[NameObject(key)] = places[name].dest_array


def _carry_form_settings(reader: "PdfReader", writer: "PdfWriter") -> None:
    """pypdf keeps only the first form's settings and fonts, and a later form's values may not show without its own."""
    from pypdf.generic import BooleanObject, DictionaryObject, NameObject

    form, merged = _entry(reader.root_object, "/AcroForm"), _entry(writer.root_object, "/AcroForm")
    if getattr(_entry(form, "/NeedAppearances"), "value", False):
        merged[NameObject("/NeedAppearances")] = BooleanObject(True)
    if isinstance(fonts := _entry(form, "/DR", "/Font"), dict):
        for key in ("/DR", "/Font"):
            if not isinstance(_entry(merged, key), dict):
                merged[NameObject(key)] = DictionaryObject()
            merged = merged[key]
        merged.update({name: font.clone(writer) for name, font in fonts.items() if name not in merged})


if __name__ == "__main__":
    limit_this_process()
    logging.disable()  # pypdf warns of each flaw that it mends, quoting the tenant's file
    if failure := join(Path(sys.argv[1]), int(sys.argv[2])):
        print(json.dumps(failure))
