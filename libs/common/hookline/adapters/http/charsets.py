"""Finds the encoding that a charset's label, such as `latin-1`, stands for."""

import codecs
import encodings
import pkgutil
import re
from encodings.aliases import aliases

import webencodings

AS_BROWSERS = "hookline-as-browsers"  # the `errors` to decode with

# A label is checked against this set, because `codecs.lookup` remembers every name that it is asked for.
_PYTHON_CHARSETS = {module.name for module in pkgutil.iter_modules(encodings.__path__)} - {
    *("aliases", "charmap", "idna", "mbcs", "oem", "punycode", "raw_unicode_escape", "undefined", "unicode_escape"),
    *("base64_codec", "bz2_codec", "hex_codec", "quopri_codec", "rot_13", "uu_codec", "zlib_codec"),
}


def encoding_named(label: str) -> webencodings.Encoding | None:
    """A browser's meaning comes first. Senders count on Python's names too, such as `latin-1` and `cp850`.

    Browsers refuse a few, such as `iso-2022-kr`, by giving them the encoding "replacement".
    """
    if label.isascii() and (encoding := webencodings.lookup(label)) and encoding.name != "replacement":
        return encoding
    name = re.sub("[-.:]", "_", label.lower())
    codec = aliases.get(name, name)
    return webencodings.Encoding(label, codecs.lookup(codec)) if codec in _PYTHON_CHARSETS else None


def _read_control_character(error: UnicodeError) -> tuple[str, int]:
    """Browsers read the unassigned bytes of Windows' code pages as control characters. All else is refused."""
    if (
        isinstance(error, UnicodeDecodeError)
        and error.encoding == "charmap"
        and 0x80 <= error.object[error.start] < 0xA0
    ):
        return chr(error.object[error.start]), error.start + 1
    raise error


codecs.register_error(AS_BROWSERS, _read_control_character)
