"""Lists a tenant's mail."""

from sqlalchemy import select

from hookline.adapters.database.database import Database
from hookline.features.mail.rows import LISTED_COLUMNS, message_from_row
from hookline.features.mail.tables import messages
from hookline.model.mail import MailMessage, MessageStatus


async def find_messages(
    database: Database, tenant: str, batch: str | None, status: MessageStatus | None, past: str, limit: int
) -> list[MailMessage]:
    """A batch's mail in the order it was queued, or else all mail, newest first. `past` is the last id already seen."""
    query = select(*LISTED_COLUMNS).limit(limit)
    if status:
        query = query.where(messages.c.status == status.value)
    if batch:
        query = query.where(messages.c.batch == batch, messages.c.id > past).order_by(messages.c.id)
    else:
        query = (query.where(messages.c.id < past) if past else query).order_by(messages.c.id.desc())
    return [message_from_row(row) for row in await database.run(query, tenant)]
