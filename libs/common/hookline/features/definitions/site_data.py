"""The rules for saving site data."""

from hookline.adapters.vault import SealError
from hookline.core.catalog.catalog import Catalog
from hookline.features.definitions.rules import Draft, Rules
from hookline.model.action import ActionTypes
from hookline.model.definition import parse_definition
from hookline.model.kinds import SITE_DATA, Kind
from hookline.model.limits import Limits
from hookline.model.tenant import SiteData
from hookline.model.values import Json, dump_json


def site_data_draft(key: str, value: Json, *, secret: bool) -> Draft[SiteData]:
    return Draft(SITE_DATA, key, {"value": value, "secret": secret}, SiteData(value=value, secret=secret))


class SiteDataRules(Rules[SiteData]):
    applies_to = SITE_DATA

    def accept(
        self, kind: Kind, name: str | None, written: Json, types: ActionTypes, limits: Limits
    ) -> Draft[SiteData]:
        assert name is not None
        return Draft(kind, name, written, parse_definition(SiteData, written))

    def stored(self, draft: Draft[SiteData], catalog: Catalog) -> Json:
        data = draft.parsed
        return {"sealed": catalog.encrypt(data.value)} if data.secret else {"value": data.value}

    def is_saved(self, draft: Draft[SiteData], catalog: Catalog) -> bool:
        try:
            return dump_json(catalog.site_value(draft.name)) == dump_json([draft.parsed.value, draft.parsed.secret])
        except SealError:  # its encryption key is lost, and saving it again is the remedy
            return False
