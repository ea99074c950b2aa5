"""The definitions that the server has, read when they are first asked for."""

from hookline.model.errors import InvalidError
from hookline.model.job import without_annotations
from hookline.model.kinds import SITE_DATA, TEMPLATE, Kind
from hookline.model.values import Json, JsonObject
from hookline_cli.client import Client
from hookline_cli.definitions.accepting import Accepted, LoadContext, accept_document, api_path


class Stored:
    def __init__(self, client: Client, context: LoadContext) -> None:
        self.client = client
        self._context = context
        self._listed: dict[str, dict[str, JsonObject]] = {}

    def listed(self, kind: Kind) -> dict[str, JsonObject]:
        if kind.name not in self._listed:
            self._listed[kind.name] = {
                found[kind.name_field]: found for found in self.client.items(f"/{kind.collection}")
            }
        return self._listed[kind.name]

    def accepted(self, kind: Kind, name: str) -> Accepted:
        """The stored definition, read like a file.

        It has no `parsed` if it is invalid here, say for lack of an extension.
        """
        found = self.listed(kind)[name]
        if kind is SITE_DATA:
            return Accepted(name, {"value": found["value"], "secret": found["secret"]})
        written: Json = {"path": name, "source": self.client.text(api_path(kind, name))} if kind is TEMPLATE else found
        try:
            return accept_document(kind, written, self._context)
        except InvalidError:
            return Accepted(name, without_annotations(written))
