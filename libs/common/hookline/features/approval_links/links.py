"""A link is a token that stands for one person and one question. Only its digest is stored."""

import re
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from sqlalchemy import select

from hookline.adapters.database.bulk import Bulk
from hookline.adapters.database.coalescer import Coalescer
from hookline.adapters.database.database import Database
from hookline.core.actions.outcomes import ActionError
from hookline.core.journal.writes import Group, Turn, Write
from hookline.core.tenants.tenants import digest_of
from hookline.features.approval_links.tables import approval_links
from hookline.model.error_codes import Diagnosis, ErrorCode

PATH = "/approve/"
TOKEN_BYTES = 32

_TOKEN = re.compile(f"{PATH}([A-Za-z0-9_-]{{43}})")
_NO_PUBLIC_URL = Diagnosis(ErrorCode.INVALID, "HOOKLINE_PUBLIC_URL is not set")
_ADD = Bulk(list(approval_links.c), lambda given: given.insert_into(approval_links).on_conflict_do_nothing())
_BY_DIGEST = Bulk(
    [approval_links.c.digest],
    lambda given: select(approval_links).where(approval_links.c.digest.in_(select(given.rows))),
    across_tenants=True,
)


class Link(NamedTuple):
    tenant: str
    batch: str
    digest: str
    asked_after: int
    address: str  # as it may be shown


@dataclass(slots=True)
class AddLink(Write):
    turn = Turn.UNGUARDED

    link: Link

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        group.write_at_end(_ADD, [write.link for write in writes])
        return ()


class Links:
    def __init__(self, database: Database, public_url: str) -> None:
        self._database = database
        self._public_url = public_url
        self._by_digest = Coalescer(self._fetch)

    def new_token(self) -> str:
        return secrets.token_urlsafe(TOKEN_BYTES)

    def url_of(self, token: str) -> str:
        if not self._public_url:
            raise ActionError(
                "to: no link can be mailed until the operator sets HOOKLINE_PUBLIC_URL", diagnosis=_NO_PUBLIC_URL
            )
        return f"{self._public_url}{PATH}{token}"

    async def find(self, token: str) -> Link | None:
        """Look-ups share their queries, so a flood of wrong tokens takes one connection."""
        return await self._by_digest.get(digest_of(token))

    async def _fetch(self, digests: list[str]) -> dict[str, Link]:
        rows = await self._database.bulk(_BY_DIGEST, [(digest,) for digest in digests])
        return {link.digest: link for link in map(Link._make, rows)}


def tokens_in(text: str) -> list[str]:
    return _TOKEN.findall(text)
