"""Resolves a recipient, which a job gives as an address or as the id of a `person` record."""

from hookline.adapters.settings import Settings
from hookline.features.mail.addresses import AddressError, checked_address, parse_address
from hookline.features.records.store import Records
from hookline.model.mail import Address

PERSON = "person"


class Recipients:
    def __init__(self, records: Records, settings: Settings) -> None:
        self._records = records
        self._settings = settings

    def check_count(self, count: int) -> None:
        if count > self._settings.max_recipients:
            raise self._settings.exceeded("max_recipients", "the number of addresses")

    async def resolve(self, tenant: str, written: str) -> Address:
        if "@" in written:
            return parse_address(written)
        if (person := await self._records.get(tenant, PERSON, written)) is None:
            raise AddressError(f"it has no @-sign, and no {PERSON} record has it as its id")
        email, name = person.data.get("email"), person.data.get("name")
        if not isinstance(email, str) or not email.strip():
            raise AddressError(f"that {PERSON} record has no email")
        try:
            return checked_address(email.strip(), " ".join(name.split()) if isinstance(name, str) else "")
        except AddressError as error:
            raise AddressError(f"that {PERSON} record has the email {email!r:.300}: {error}") from None
