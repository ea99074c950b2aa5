"""The whole schema. JSON is kept as ASCII text, since `jsonb` reorders keys and refuses NUL and lone surrogates."""

import importlib.util
import pkgutil

from hookline import core, features
from hookline.adapters.database.columns import metadata

__all__ = ["metadata"]

for _layer in (core, features):
    for _package in pkgutil.iter_modules(_layer.__path__, f"{_layer.__name__}."):
        if _package.ispkg and importlib.util.find_spec(f"{_package.name}.tables"):
            importlib.import_module(f"{_package.name}.tables")
