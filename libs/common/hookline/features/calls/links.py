"""The `Link` header of RFC 8288."""

import re

_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_LINK = re.compile(rf'<([^<>]*+)>((?:{_QUOTED}|[^,"])*+)')
_PARAMETER = re.compile(rf';\s*+([^\s=;"]++)\s*+=\s*+({_QUOTED}|[^;"]*+)')


def next_link(header: str) -> str | None:
    for target, parameters in _LINK.findall(header):
        relations = next((value for name, value in _PARAMETER.findall(parameters) if name.lower() == "rel"), "")
        if "next" in relations.strip('"').lower().split():
            return str(target).strip()
    return None
