from typing import Literal, Self

from msgspec.structs import replace
from pydantic import Field, model_validator

from hookline.core.actions.base import ActionType
from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError, Done, shown
from hookline.features.mail.addresses import is_in_domains
from hookline.features.mail.attachments import Attachments
from hookline.features.mail.lines import Lines, render_lines, resolve_addresses
from hookline.features.mail.queueing import MailQueue
from hookline.features.mail.recipients import Recipients
from hookline.language.templates import Escape, Rendered
from hookline.model.error_codes import ErrorCode, no_such
from hookline.model.fields import Template, TemplateFileName
from hookline.model.mail import Address, Attachment, Heading, Mail, MailFormat, Origin
from hookline.model.masking import spellings
from hookline.model.values import MASK, Json

LONGEST_SUBJECT = 2_000


class SendEmail(ActionType):
    """Queues a mail. Leaves `messageId` and `template`."""

    type: Literal["send_email"]
    to: Lines = Field(default=None, description="Addresses, or ids of persons")
    cc: Lines = Field(default=None, description="Who gets a copy")
    bcc: Lines = Field(default=None, description="Who gets a copy that the others do not see")
    sender: Template | None = Field(default=None, alias="from", description="The sender's address")
    reply_to: Lines = Field(default=None, description="Where answers go")
    subject: Template = Field(default=Template(""), description="The subject line")
    body: Template | None = Field(default=None, description="The text, as a template")
    template_file: TemplateFileName | None = Field(default=None, description="A saved template, in the place of `body`")
    format: MailFormat = Field(default="html", description="What the text is written in")
    attachments: Lines = Field(default=None, description="Names of stored files")

    @model_validator(mode="after")
    def _has_one_body(self) -> Self:
        self.require_one_of("body", "template_file", optional=True)
        return self

    async def run(self, context: ActionContext) -> Done:
        lines = {
            name: await render_lines(context, name, getattr(self, name)) for name in ("to", "cc", "bcc", "reply_to")
        }
        if not any(lines[name] for name in ("to", "cc", "bcc")):
            raise ActionError("there is no recipient: to, cc and bcc are empty", diagnosis=no_such("recipient"))
        context.use(Recipients).check_count(sum(map(len, lines.values())))
        addresses = {name: await resolve_addresses(context, name, written) for name, written in lines.items()}
        sender, subject = await self._sender(context), await self._subject(context)
        template, body = await self._body(context)
        message_id = context.clock.new_id()
        attachments = await self._attachments(context, message_id)

        def mail(masked: bool) -> Mail:
            heading = Heading(
                MASK if masked and subject.secret else subject.value,
                **{name: tuple(_address(each, masked) for each in given) for name, given in addresses.items()},
                sender=_address(sender, masked) if sender else None,
                attachments=tuple(
                    replace(each.value, filename=MASK) if masked and each.secret else each.value for each in attachments
                ),
            )
            return Mail(heading, MASK if masked and body.secret else body.value, self.format)

        origin = Origin.of(context.trace, context.job.name, context.batch_id, self.name, context.event.muted)
        context.write(
            *await context.use(MailQueue).queue(
                context.tenant, message_id, origin, mail(masked=False), mail(masked=True)
            )
        )
        return Done.of(template=template, messageId=Rendered(message_id, False))

    async def _sender(self, context: ActionContext) -> Rendered[Address] | None:
        if not (written := await context.render.line("from", self.sender or "")).value:
            return None
        [sender] = await resolve_addresses(context, "from", [written])
        domains = context.catalog.tenant.limits.from_domains
        if domains is not None and not is_in_domains(sender.value, domains):
            allowed = ", ".join(domains) or "none"
            raise ActionError(
                f"from: {shown(written)!r} is outside the tenant's limit from_domains ({allowed})",
                code=ErrorCode.FORBIDDEN,
            )
        return sender

    async def _subject(self, context: ActionContext) -> Rendered[str]:
        subject = await context.render.line("subject", self.subject)
        if len(subject.value) > LONGEST_SUBJECT:
            raise ActionError(f"subject is past the limit of {LONGEST_SUBJECT:,} characters", code=ErrorCode.LIMIT)
        return subject

    async def _body(self, context: ActionContext) -> tuple[Rendered[Json], Rendered[str]]:
        """The template file's name, and the body."""
        escape = Escape.HTML if self.format == "html" else Escape.NONE
        if self.template_file is None:
            return Rendered(None, False), await context.render.text("body", self.body or "", escape)
        name = await context.render.line("template_file", self.template_file)
        return Rendered(name.value, name.secret), await context.render_named_file(name, escape)

    async def _attachments(self, context: ActionContext, message_id: str) -> list[Rendered[Attachment]]:
        if not (names := await render_lines(context, "attachments", self.attachments)):
            return []
        context.secrets += spellings([name.value for name in names if name.secret])
        copies = await context.use(Attachments).copy(
            context.tenant, context.batch_id, message_id, [name.value for name in names]
        )
        return [Rendered(copy, name.secret) for copy, name in zip(copies, names, strict=True)]


def _address(address: Rendered[Address], masked: bool) -> Address:
    return Address(MASK) if masked and address.secret else address.value
