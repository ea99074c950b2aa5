"""The parts that all actions of one OS process share."""

from collections.abc import Mapping
from typing import NamedTuple

from hookline.adapters.http.client import HttpSender
from hookline.adapters.vault import Vault
from hookline.core.connections.connections import Connections
from hookline.core.journal.heartbeats import Heartbeats


class ActionTools(NamedTuple):
    http: HttpSender
    vault: Vault
    heartbeats: Heartbeats
    connections: Connections
    by_type: Mapping[type, object]  # the features' own parts, for `ActionContext.use`
