"""What the routes share."""

import asyncio
from functools import partial

from starlette.requests import Request

from hookline.adapters.database.coalescer import Coalescer
from hookline.core.runner.runner import Runner
from hookline.core.streams.listings import batch_statuses
from hookline.runtime import Runtime
from hookline_gateway.api.callers.keyring import Keyring
from hookline_gateway.api.callers.rates import Rates
from hookline_gateway.api.definitions.editor import Turns

MOST_IMPORT_ASKINGS = 32  # imported rows whose before jobs run at once


class Gateway:
    def __init__(self, runtime: Runtime, runner: Runner) -> None:
        self.runtime = runtime
        self.runner = runner
        self.editing_turns = Turns()
        self.keyring = Keyring(runtime)
        self.import_askings = asyncio.Semaphore(MOST_IMPORT_ASKINGS)
        self.rates = Rates(runtime)
        self.statuses = Coalescer(partial(batch_statuses, runtime.database))


def gateway_of(request: Request) -> Gateway:
    gateway: Gateway = request.app.state.gateway
    return gateway
