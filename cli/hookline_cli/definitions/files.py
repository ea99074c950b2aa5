"""Finds the files that paths stand for, and reads them."""

import io
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from hookline.adapters.http.bodies import NotTextError, decode_text
from hookline.language.documents import Node, UnreadableError, build_roots, json_tokens, yaml_tokens
from hookline.model.errors import NotFoundError
from hookline.model.limits import Limits
from hookline_cli.definitions.documents import Document

TEMPLATES = "templates"
SUFFIXES = (".yaml", ".yml", ".json")


class File(NamedTuple):
    path: Path
    template_name: str | None

    @property
    def is_test(self) -> bool:
        return self.template_name is None and self.path.stem.lower().endswith(".test")

    def documents(self, limits: Limits) -> Iterator[Document]:
        text = self._text(limits)
        if self.template_name is not None:
            yield Document(str(self.path), Node(text, line=0))
            return
        is_json = self.path.suffix.lower() == ".json"
        tokens, yaml_lines = (json_tokens(text), []) if is_json else (yaml_tokens(text), text.split("\n"))
        for root in build_roots(tokens, limits):
            yield Document(str(self.path), root, yaml_lines)

    def _text(self, limits: Limits) -> str:
        try:
            if self.path.stat().st_size > limits.max_body_bytes:
                raise UnreadableError(None, str(limits.exceeded("max_body_bytes", "the file's size")))
            return io.StringIO(decode_text(self.path.read_bytes()), newline=None).read()  # any line end becomes \n
        except OSError as error:
            raise UnreadableError(None, f"cannot be read: {error.strerror}") from None
        except NotTextError as error:
            raise UnreadableError(error.line, f"this is not {error.charset} text; save the file as UTF-8") from None


def find_files(paths: Sequence[Path]) -> list[File]:
    """The files in these paths. A file that is named twice is listed once."""
    found: dict[tuple[str, str | None], File] = {}
    for path in paths:
        files = list(_in_folder(path)) if path.is_dir() else [_named(path)]
        if not files:
            raise NotFoundError(f"{path} has no {', '.join(SUFFIXES)} files, and no files in a {TEMPLATES} folder")
        for file in files:
            found.setdefault((os.path.realpath(file.path), file.template_name), file)
    return list(found.values())


def find_definitions(paths: Sequence[Path]) -> list[File]:
    """Leaves out test files, even named ones, since `*.yaml` names them too. A folder with only tests is an error."""
    for some in [*([path] for path in paths if path.is_dir()), paths]:
        if not (files := [file for file in find_files(some) if not file.is_test]):
            raise NotFoundError(f"there are only tests in {', '.join(map(str, some))}; hookline test runs those")
    return files


def _named(path: Path) -> File:
    """A file that was named by itself.

    YAML or JSON counts as a template only directly inside `templates`, since a whole project may lie below a folder of
    that name.
    """
    is_definition = path.suffix.lower() in SUFFIXES and path.parent.name != TEMPLATES
    return File(path, None if is_definition else _template_name(path.parts))


def _in_folder(top: Path) -> Iterator[File]:
    def refuse(error: OSError) -> None:
        raise NotFoundError(f"cannot read {error.filename}: {error.strerror}")

    top_name, visited = top.resolve().name, set()
    for folder, folders, names in os.walk(top, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(filter(_is_user_file, folders))
        for path in (Path(folder, name) for name in sorted(filter(_is_user_file, names))):
            template_name = _template_name((top_name, *path.relative_to(top).parts))
            if template_name or path.suffix.lower() in SUFFIXES:
                yield File(path, template_name)


def _is_user_file(name: str) -> bool:
    """Not hidden, and not what an editor or a file manager leaves behind."""
    return not (name.startswith(".") or name.endswith("~") or name in ("Thumbs.db", "desktop.ini", "__MACOSX"))


def _template_name(parts: Sequence[str]) -> str | None:
    return "/".join(parts[parts.index(TEMPLATES) + 1 :]) if TEMPLATES in parts[:-1] else None
