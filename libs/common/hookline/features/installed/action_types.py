"""The action types that this installation has: the built-in ones, and those of extensions."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from hookline.core.actions.base import ActionType
from hookline.features.installed.built_in import built_in_subclasses
from hookline.features.installed.extensions import ExtensionError, load_extension, names_of, origin_of
from hookline.features.installed.missing import InstalledTypes

ENTRY_POINT = "hookline.actions"

# The standard logger, because in a command such as `check` it writes to stderr, and structlog to stdout.
logger = logging.getLogger(__name__)


@cache
def installed_action_types() -> InstalledTypes:
    return action_types_with(entry_points(group=ENTRY_POINT))


def action_types_with(extensions: Iterable[EntryPoint]) -> InstalledTypes:
    types = InstalledTypes({name: kind for kind in built_in_subclasses(ActionType) for name in names_of(kind)})
    claims = defaultdict(list)
    for entry in extensions:
        claims[entry.name].append(entry)
    for name, entries in sorted(claims.items()):
        origins = " and ".join(sorted(map(origin_of, entries)))
        try:
            if name in types:
                raise ExtensionError(f"{origins} may not replace a built-in type")
            if len(entries) > 1:
                raise ExtensionError(f"it is claimed by {origins}; uninstall all but one")
            types[name] = load_extension(entries[0])
        except ExtensionError as error:
            types.unusable[name] = str(error)
            logger.error("the extension for action type %r is not used: %s", name, error, exc_info=error.__cause__)
    return types
