"""Prints the commands, flags and extension names of the Hookline that this Python has. Each build runs it."""

import inspect
import sys

import typer.main

from hookline import extension
from hookline_cli.main import app

CONTEXT_MEMBERS = ("render", "event", "batch_id", "now_ms", "result_of", "previous", "crashed", "warn", "http")
CONTEXT_MEMBERS += ("number", "start", "start_call", "idempotency_key")


def command_names(command, path):
    yield path
    for parameter in command.params:
        is_flag = parameter.param_type_name == "option"
        yield from (f"{path} {flag}" for flag in [*parameter.opts, *parameter.secondary_opts] if is_flag)
        if parameter.envvar:
            yield f"{path} ${parameter.envvar}"
    for name, child in getattr(command, "commands", {}).items():
        yield from command_names(child, f"{path} {name}")


def parameter_names(function, path):
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        yield (
            f"{path}({parameter.name}=)"
            if parameter.kind == parameter.KEYWORD_ONLY
            else f"{path}({place}: {parameter.name})"
        )


def members_of(kind):
    """With those that are annotated or only set by `__init__`."""
    set_at_start = getattr(kind.__init__, "__code__", None)
    names = {*dir(kind), *inspect.get_annotations(kind), *(set_at_start.co_names if set_at_start else ())}
    return {name for name in names if not name.startswith("_")}


def extension_names():
    for name in extension.__all__:
        value = getattr(extension, name)
        yield name
        if value is extension.ActionContext:  # of its members, only those in the manual are stable
            yield from (f"{name}.{member}" for member in members_of(value) if member in CONTEXT_MEMBERS)
        elif value is extension.ActionType:
            yield from (f"{name}.{field}" for field in value.model_fields)
            yield from (f"{name}.{member}" for member in members_of(value) & {"run", "triggers", "faults", "notices"})
        elif inspect.isfunction(value) or (inspect.isclass(value) and not issubclass(value, BaseException | str)):
            yield from parameter_names(value, name)


if __name__ == "__main__":
    names = {"commands": command_names(typer.main.get_command(app), "hookline"), "extension": extension_names()}
    print("\n".join(names[sys.argv[1]]))
