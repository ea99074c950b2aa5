"""Mails each person who is asked a link of their own."""

import html

from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError
from hookline.core.tenants.tenants import digest_of
from hookline.features.approval_links.links import AddLink, Link, Links
from hookline.features.mail.lines import Lines, render_lines, resolve_addresses
from hookline.features.mail.queueing import MailQueue
from hookline.features.mail.recipients import Recipients
from hookline.model.error_codes import no_such
from hookline.model.mail import Address, Heading, Mail, Origin
from hookline.model.times import format_time
from hookline.model.values import MASK

LONGEST_IN_SUBJECT = 100
LONGEST_IN_BODY = 5_000  # the page has all of the question


async def mail_links(context: ActionContext, action: str, to: Lines, question: str, until: int) -> None:
    """The links and their mail commit with the entry that asks the question, which must be the next to wait."""
    if not (lines := await render_lines(context, "to", to)):
        raise ActionError("there is no recipient: to is empty", diagnosis=no_such("recipient"))
    context.use(Recipients).check_count(len(lines))
    people = {each.value.email: each for each in await resolve_addresses(context, "to", lines)}
    links, asker = context.use(Links), context.job.title or context.job.name
    origin = Origin.of(context.trace, context.job.name, context.batch_id, action, context.event.muted)
    for address, is_secret in people.values():
        token, named = links.new_token(), Address(MASK) if is_secret else address
        real = _mail(address, links.url_of(token), asker, question, until)
        shown = _mail(named, links.url_of(MASK), asker, question, until)
        context.write(
            AddLink(Link(context.tenant, context.batch_id, digest_of(token), context.state.seq, named.email)),
            *await context.use(MailQueue).queue(context.tenant, context.clock.new_id(), origin, real, shown),
        )


def _mail(to: Address, url: str, asker: str, question: str, until: int) -> Mail:
    url, closes = html.escape(url), (format_time(until) or "")[:16].replace("T", " ")
    paragraphs = (
        f"{html.escape(asker)} asks for your approval.",
        "<br>".join(map(html.escape, _shortened(question, LONGEST_IN_BODY).splitlines())),
        f'Approve or refuse by {closes} UTC:<br><a href="{url}">{url}</a>',
        "Opening the link changes nothing. Do not pass it on: whoever has it can answer in your name.",
    )
    subject = f"Approval needed: {_shortened(' '.join((question or asker).split()), LONGEST_IN_SUBJECT)}"
    return Mail(Heading(subject, (to,)), "\n".join(f"<p>{each}</p>" for each in paragraphs if each), "html")


def _shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 1]}…"
