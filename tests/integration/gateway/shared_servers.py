"""Servers for a package of tests, whose conftest imports the fixture. Left running, they would slow all other tests."""

from contextlib import ExitStack
from functools import cache

import pytest


@pytest.fixture(scope="package")
def shared_server(new_server):
    """As `new_server`, but it starts once for each mode and settings, and runs until the package's last test has ended.

    pytest ends a fixture whenever its parameter changes, which would start the cluster again for every module.
    """
    with ExitStack() as running:

        @cache
        def started(mode, settings):
            return running.enter_context(new_server(mode, dict(settings)))

        yield lambda mode, settings: started(mode, frozenset(settings.items()))
