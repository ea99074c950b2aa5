"""The rules for saving a connection."""

from hookline.core.catalog.catalog import Catalog
from hookline.core.catalog.search import Neighbours
from hookline.core.connections.changes import ChangeConnection
from hookline.core.journal.writes import Write
from hookline.features.calls.message import fault_of_header_names
from hookline.features.definitions.rules import Rules
from hookline.features.review.literals import url_fault
from hookline.features.review.warnings import connection_warnings
from hookline.model.action import Notice
from hookline.model.connection import Connection
from hookline.model.errors import Fault, InvalidError
from hookline.model.kinds import CONNECTION
from hookline.model.levels import CONNECTIONS, Feature


class ConnectionRules(Rules[Connection]):
    applies_to = CONNECTION

    def check(self, parsed: Connection) -> None:
        faults = {"url": url_fault(parsed.url), "headers": fault_of_header_names(parsed.headers)}
        if found := [Fault(path, fault) for path, fault in faults.items() if fault]:
            raise InvalidError(found)

    def needs(self, parsed: Connection) -> Feature:
        return CONNECTIONS

    def warnings(self, parsed: Connection, name: str, neighbours: Neighbours) -> list[Notice]:
        return connection_warnings(parsed, neighbours)

    def writes(self, name: str, parsed: Connection | None, catalog: Catalog, now_ms: int) -> list[Write]:
        return [ChangeConnection((catalog.name, name), lambda gate: gate.define(parsed), ends_holds=True)]
