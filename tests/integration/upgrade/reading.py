"""All that the API shows of a tenant, and what one build's answers lack of another's."""

# For each list: the field that names an item, and the routes below that item.
TENANT_LISTS = {
    "/hooks": ("name", ["", "/versions"]),
    "/entities": ("name", [""]),
    "/operations": ("name", [""]),
    "/agents": ("name", [""]),
    "/site-data": ("key", [""]),
    "/templates": ("path", [""]),
    "/files": ("name", [""]),
    "/records/person": ("id", [""]),
    "/keys": ("id", [""]),
    "/events": ("id", [""]),
    "/batches": ("id", ["", "?at=2", "/log", "/elements"]),
    "/processes": ("id", [""]),
    "/runs": ("id", [""]),
    "/messages": ("id", [""]),
}


def _read_lists(client, lists):
    for path, (key, below) in lists.items():
        yield path, (items := client.items(path))
        for item in items:
            for route in (f"{path}/{item[key].lstrip('/')}{end}" for end in below):
                reply = client.get(route).raise_for_status()
                yield route, reply.json() if reply.headers["Content-Type"] == "application/json" else reply.content


def read_everything(operator, tenant):
    operator_lists = {f"/tenants/{tenant.name}/sources": ("topic", [""]), "/dead-letters": ("id", [""])}
    return {
        **dict(_read_lists(tenant, TENANT_LISTS)),
        **dict(_read_lists(operator, operator_lists)),
        **{path: tenant.read(path) for path in ("/me", "/hooks/yearly/schedule", "/activity/jobs")},
        "tenant": operator.read(f"/tenants/{tenant.name}"),
    }


def differences(released, current, path=""):
    """Where `current` lacks or changes something of `released`. It may have more fields, and more warnings."""
    if isinstance(released, dict) and isinstance(current, dict):
        for key, value in released.items():
            if key not in current:
                yield f"{path}.{key} is gone"
            elif key == "warnings":
                yield from (f"{path} lost a warning" for _ in value[len(current[key]) :])
            else:
                yield from differences(value, current[key], f"{path}.{key}")
    elif isinstance(released, list) and isinstance(current, list) and len(released) == len(current):
        for index, pair in enumerate(zip(released, current, strict=True)):
            yield from differences(*pair, f"{path}.{index}")
    elif released != current or type(released) is not type(current):
        yield f"{path} was {released!r:.200} and is {current!r:.200}"


def fields_of(value, path):
    """The paths of a JSON value's fields."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            yield from fields_of(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from fields_of(inner, path)
