"""Sandboxed, bounded Jinja templates whose values are escaped for where they land."""

from hookline.language.templates.errors import NotJsonError, TemplateError
from hookline.language.templates.escaping import Escape, escape_for, escape_for_file
from hookline.language.templates.exposed import Exposed, Headers, Secret, is_record
from hookline.language.templates.inspection import Inspection, inspect_expression, inspect_template
from hookline.language.templates.parsing import has_syntax
from hookline.language.templates.render import note_secret
from hookline.language.templates.renderer import Rendered, Renderer

__all__ = [
    "Escape",
    "Exposed",
    "Headers",
    "Inspection",
    "NotJsonError",
    "Rendered",
    "Renderer",
    "Secret",
    "TemplateError",
    "escape_for",
    "escape_for_file",
    "has_syntax",
    "inspect_expression",
    "inspect_template",
    "is_record",
    "note_secret",
]
