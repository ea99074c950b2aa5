"""Every public name of a release is still there."""

import json
import re
from pathlib import Path

import httpx2
import pytest

from tests.integration.upgrade.releases import MAIN, output_of
from tests.support.dev_server import DevServer


def fields_in(schema, document, path, entered=()):
    """The fields and the listed values that a JSON Schema allows, as paths."""
    if not isinstance(schema, dict):
        return
    if (reference := schema.get("$ref")) and reference not in entered:
        target = document
        for step in reference.split("/")[1:]:
            target = target[step]
        yield from fields_in(target, document, path, (*entered, reference))
    yield from (f"{path}={value}" for value in schema.get("enum", [schema["const"]] if "const" in schema else []))
    for name, field in schema.get("properties", {}).items():
        yield f"{path}.{name}"
        yield from fields_in(field, document, f"{path}.{name}", entered)
    picked_by = [each["const"] for each in schema.get("if", {}).get("properties", {}).values() if "const" in each]
    yield from fields_in(schema.get("then"), document, path + "".join(f"<{tag}>" for tag in picked_by), entered)
    inner = [schema.get(key) for key in ("items", "additionalProperties", "else")]
    for part in (*inner, *schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("allOf", ())):
        yield from fields_in(part, document, path, entered)


def routes(build, folder):
    with DevServer(folder, program=build.program) as server:
        document = httpx2.get(f"{server.url}/openapi.json", trust_env=False).json()
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            yield (route := f"{method.upper()} {re.sub(r'{.*?}', '*', path)}")
            for parameter in operation.get("parameters", ()):
                if parameter["in"] != "path":
                    yield (name := f"{route} {parameter['in']} {parameter['name'].lower()}")
                    yield from fields_in(parameter["schema"], document, name)
            for content in operation.get("requestBody", {}).get("content", {}).values():
                yield from fields_in(content.get("schema"), document, f"{route} body")


def file_fields(build, folder):
    document = json.loads(output_of(build.program, "schema"))
    return fields_in(document, document, "file")


def installed(kind):
    script = Path(__file__).with_name("installed_names.py")
    return lambda build, folder: output_of(build.python, script, kind).decode().splitlines()


def documented(pattern):
    """Other tests hold the manual's lists to the code's."""
    return lambda build, folder: [
        name for page in (build.source / "docs").rglob("*.md") for name in re.findall(pattern, page.read_text())
    ]


NAMES = {
    "routes": (routes, "GET /api/v1/batches query status"),
    "file fields": (file_fields, "file<job>.actions<loop>.max_parallel"),
    "commands": (installed("commands"), "hookline retry --job"),
    "extension": (installed("extension"), "ActionContext.start_call"),
    "settings": (documented(r"`(HOOKLINE_[A-Z_]*[A-Z])`"), "HOOKLINE_MAX_IN_HAND"),
    "metrics": (documented(r"\| `(hookline_[a-z_]+)`"), "hookline_batches_total"),
}


@pytest.mark.parametrize("kind", NAMES)
def test_no_name_has_gone(release, kind, tmp_path):
    names_of, example = NAMES[kind]
    released = set(names_of(release, tmp_path))
    assert example in released
    assert sorted(released - set(names_of(MAIN, tmp_path))) == []
