"""The routes, a file for each kind of thing. A file's `router` is served under /api/v1."""

import importlib
import pkgutil

from fastapi import APIRouter

PREFIX = "/api/v1"


def api_routers() -> list[APIRouter]:
    modules = [importlib.import_module(found.name) for found in pkgutil.iter_modules(__path__, f"{__name__}.")]
    return [module.router for module in modules if hasattr(module, "router")]
