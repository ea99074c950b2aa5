"""Finds built-in classes by importing the core and the features, so that nobody has to keep a list of them."""

import importlib
import pkgutil
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from hookline import core, features


def built_in_packages() -> list[ModuleType]:
    """The folders of the core and of the features."""
    return [module for layer in (core, features) for module in _modules_in(layer) if hasattr(module, "__path__")]


def built_in_subclasses(base: type) -> Iterator[type[Any]]:
    """The subclasses defined directly in a folder of the core or of a feature. Deeper folders are not searched."""
    packages = built_in_packages()
    modules = (module for package in packages if package.__name__ != __package__ for module in _modules_in(package))
    for module in modules:
        defined = (each for each in vars(module).values() if isinstance(each, type) and each is not base)
        yield from (each for each in defined if issubclass(each, base) and each.__module__ == module.__name__)


def _modules_in(package: ModuleType) -> list[ModuleType]:
    found = pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    return [importlib.import_module(each.name) for each in found]
