"""The whole schema. JSON is kept as ASCII text, since `jsonb` reorders keys and refuses NUL and lone surrogates."""

import importlib.util

from hookline.adapters.database.columns import metadata
from hookline.features.installed.built_in import built_in_packages

__all__ = ["metadata"]

for _package in built_in_packages():
    if importlib.util.find_spec(f"{_package.__name__}.tables"):
        importlib.import_module(f"{_package.__name__}.tables")
