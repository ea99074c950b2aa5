"""What mail providers do: refuse until the operator acts, take few recipients at once, and ask for a token."""

import asyncio
from unittest.mock import Mock
from urllib.parse import parse_qsl

import pytest
from structlog.testing import capture_logs

from hookline.adapters.settings import MailSettings
from hookline.adapters.telemetry.metrics import Metrics
from hookline.core.journal.heartbeats import LAPSE_MS
from hookline.core.journal.writes import ConflictError
from hookline.features.mail.resending import RESEND_WITHIN_MS, resend
from hookline.model.errors import StateError, UnavailableError
from hookline.model.mail import Address, Heading, Mail, Origin
from hookline.model.messages import MailDue
from hookline.model.times import DAY_MS
from hookline_dispatcher.old_mail import sweep_messages
from hookline_mailer import doctor, policy
from local_cluster.ports import free_port
from tests.integration.core.parts import TENANT
from tests.integration.mailer.post import ANN, BOB, CAT, LOGIN, SENDER, USER, both_databases
from tests.support.recorder import Answer, Recorder
from tests.support.smtp import MailServer

MANY = [f"r{number}@example.com" for number in range(120)]
QUOTA = "550 5.4.5 Daily user sending limit exceeded."
SECRET = "s3~cr&t"

one_tls = pytest.mark.parametrize("guarded", ["starttls"], indirect=True)


@pytest.fixture
async def post(guarded, new_post, certificate):
    return await new_post(guarded.url, certificate)


def reached(smtp):
    return sorted(email for each in smtp.received for email in each.recipients)


async def test_what_the_operator_must_mend_holds_mail_in_plain_sight(post, guarded, clock):
    post.runtime.telemetry.metrics = metrics = Metrics()
    for replies, address, reply, cause in [
        (guarded.replies_to_mail, SENDER.email, "553 5.7.1 Sender address rejected: not owned by user", "sender"),
        (guarded.replies_to_rcpt, ANN, f"554 5.7.1 <{ANN}>: Relay access denied", "relay"),
        (guarded.replies_to_rcpt, ANN, "530 5.7.0 Authentication required", "login"),
        (guarded.replies_to_data, ANN, QUOTA, "quota"),
    ]:
        replies[address] = [reply]
        with capture_logs() as lines:
            message = await post.send(ANN)
        assert (message.progress.status, message.progress.delivery) == ("queued", "held")
        assert "held, because" in message.error and reply in message.error
        assert [(line["event"], line["cause"]) for line in lines] == [("mail.held", cause)] and ANN not in str(lines)
        assert metrics.mail_held.count((cause,)) == 1
        assert (await post.timer_of(message) - clock.at_ms > 240_000) == (cause != "login")
        message = await post.retry(message)
        assert (message.progress.delivery, message.error, post.events) == ("sent", None, [])
    assert [(each.is_encrypted, each.is_logged_in) for each in guarded.received] == [(True, True)] * 4


async def test_a_server_that_wants_a_login_holds_mail_until_it_has_one(new_post, certificate):
    with MailServer(tls="starttls", certificate=certificate, login=LOGIN, auth_required=True) as smtp:
        message = await (await new_post(smtp.url, certificate)).send(ANN)
        assert (message.progress.hold, "530" in message.error) == ("login", True)
        mended = await new_post(f"smtp://{USER}@127.0.0.1:{smtp.port}", certificate)
        assert (await mended.retry(message)).progress.status == "sent"


@one_tls
async def test_a_sender_that_a_job_chose_is_not_the_operators_to_mend(post, guarded, clock):
    guarded.replies_to_mail[CAT] = ["553 5.7.1 Sender address rejected: not owned by user"]
    mail = Mail(Heading("Hi", (Address(ANN),), sender=Address(CAT)), "Hello")
    await post.runtime.journal.commit(
        await post.runtime.mail_queue.queue(TENANT, clock.new_id(), Origin("0" * 32), mail)
    )
    await post.deliver(due := post.published[-1])
    assert (await post.read(due)).progress.status == "failed"


@one_tls
@pytest.mark.parametrize("reply", [QUOTA, "421 closing", "530 5.7.0 Authentication required"])
async def test_what_one_mail_is_told_holds_up_no_other(post, guarded, reply):
    guarded.replies_to_mail[SENDER.email] = [reply]
    await asyncio.gather(*map(post.deliver, queued := [await post.queue(ANN) for _ in range(8)]))
    assert sorted([(await post.read(due)).progress.delivery for due in queued]) == ["held"] + ["sent"] * 7


async def test_a_connection_too_many_holds_no_other_mail(new_post):
    with MailServer(most_connections=1) as smtp:
        post = await new_post(smtp.url)
        queued = [await post.queue(ANN) for _ in range(8)]
        smtp.may_answer.clear()  # so the one connection stays busy, however slowly the others come
        *turned_away, served = asyncio.as_completed([post.deliver(due) for due in queued])
        for delivery in turned_away:
            await delivery
        smtp.may_answer.set()
        await served
        messages = [await post.read(due) for due in queued]
        put_off = [message for message in messages if message.progress.delivery != "sent"]
        assert len(put_off) == 7
        assert all("HOOKLINE_SMTP_CONNECTIONS" in each.error and not each.progress.hold for each in put_off)
        assert {(await post.retry(message)).progress.delivery for message in put_off} == {"sent"}


async def test_recipients_go_in_transactions_and_a_later_failure_repeats_none(post, guarded):
    guarded.replies_to_data[MANY[50]] = ["451 later", QUOTA]
    message = await post.send(*MANY)
    assert [len(each.recipients) for each in guarded.received] == [50, 20]
    message = await post.retry(message)
    assert message.progress.delivery == "held"
    message = await post.retry(message)
    assert (message.progress.status, message.progress.attempts, reached(guarded)) == ("sent", 3, sorted(MANY))
    assert len({each.content for each in guarded.received}) == 1


@one_tls
async def test_a_hold_ends_the_attempt(post, guarded):
    guarded.replies_to_data[MANY[50]] = [QUOTA]
    message = await post.send(*MANY)
    assert [each.delivery for each in message.progress.outcomes] == ["sent"] * 50 + ["held"] * 70
    assert len(guarded.offered) == 2


@pytest.mark.parametrize(("setting", "servers", "sizes"), [(3, None, [3, 3, 1]), (50, 2, [2, 2, 2, 1])])
async def test_a_transaction_is_as_large_as_the_setting_and_the_server_allow(new_post, setting, servers, sizes):
    with MailServer(most_recipients=servers) as smtp:
        message = await (await new_post(smtp.url, smtp_transaction_recipients=setting)).send(*MANY[:7], MANY[0])
    assert [len(each.recipients) for each in smtp.received] == sizes
    assert (message.progress.delivery, message.progress.attempts, reached(smtp)) == ("sent", 1, sorted(MANY[:7]))


@both_databases
async def test_a_mailer_that_dies_between_transactions_repeats_none(new_post, smtp, clock, monkeypatch):
    post, rival = await new_post(smtp.url), await new_post(smtp.url)
    due, send = await post.queue(*MANY), post.server.send

    async def die_after_one(envelope):
        if smtp.received:
            raise asyncio.CancelledError
        return await send(envelope)

    monkeypatch.setattr(post.server, "send", die_after_one)
    await asyncio.wait([asyncio.create_task(post.deliver(due))])
    await rival.deliver(due)
    assert len(smtp.received) == 1 and await post.timer_of(due) > clock.at_ms + LAPSE_MS
    await rival.runtime.heartbeats.forget_others()
    assert ((await rival.retry(due)).progress.status, reached(smtp)) == ("sent", sorted(MANY))


async def test_an_outage_between_transactions_leaves_the_mail_to_any_mailer(new_post, smtp, monkeypatch):
    post, rival = await new_post(smtp.url), await new_post(smtp.url)
    due = await post.queue(*MANY)
    monkeypatch.setattr(policy, "claimed_again", Mock(side_effect=UnavailableError("the database is unavailable")))
    with pytest.raises(UnavailableError):
        await post.deliver(due)
    monkeypatch.undo()
    await rival.deliver(due)
    assert ((await rival.read(due)).progress.status, reached(smtp)) == ("sent", sorted(MANY))


@one_tls
@both_databases
async def test_resent_mail_goes_to_the_failed_only_and_starts_afresh(post, guarded, clock):
    guarded.replies_to_rcpt[BOB] = [QUOTA, QUOTA, "451 later", "550 no"]
    message = await post.send(ANN, BOB)
    with pytest.raises(StateError, match="still queued"):
        resend(message, clock.at_ms)
    clock.at_ms += 4 * DAY_MS
    await post.deliver(MailDue(TENANT, message.id))
    given_up = await post.read(message)
    assert given_up.progress.delivery == "partly_failed" and QUOTA in given_up.error

    message = await post.resend(given_up)
    assert await post.timer_of(message) - clock.at_ms == pytest.approx(2_000, rel=0.11)
    with pytest.raises(ConflictError):
        await post.resend(given_up)
    message = await post.retry(message)
    assert len({event.id for event in post.events}) == 2

    clock.at_ms += RESEND_WITHIN_MS + DAY_MS // 2
    with pytest.raises(StateError, match="29 days"):
        resend(message, clock.at_ms)
    await sweep_messages(post.runtime.database, post.runtime.files, clock.at_ms)
    clock.at_ms -= DAY_MS // 2
    message = await post.resend(message)
    assert (message.progress.delivery, message.progress.attempts, reached(guarded)) == ("sent", 5, [ANN, BOB])
    with pytest.raises(StateError, match="none of its recipients"):
        resend(message, clock.at_ms)


@pytest.fixture
def issuer():
    with Recorder() as server:
        server.on("/token", token("good"))
        yield server


def token(value):
    return Answer(body={"token_type": "Bearer", "expires_in": 3599, "access_token": value})


def by_token(smtp, issuer):
    return {
        "url": smtp.url.replace(USER, USER.partition(":")[0]),
        "smtp_oauth_token_url": issuer.url("/token"),
        "smtp_oauth_client_id": "app",
        "smtp_oauth_client_secret": f"{SECRET}\n",
    }


async def test_a_token_is_shared_and_renewed_before_it_expires(new_post, guarded, issuer, certificate, clock):
    post = await new_post(ca_file=certificate, **by_token(guarded, issuer))
    await asyncio.gather(*map(post.deliver, [await post.queue(ANN) for _ in range(6)]))
    [request] = issuer.requests
    assert dict(parse_qsl(request.body.decode())) == {
        "grant_type": "client_credentials",
        "client_id": "app",
        "client_secret": SECRET,
        "scope": "https://outlook.office365.com/.default",
    }
    logins = len(guarded.logins)
    clock.at_ms += 3_590_000
    await post.send(BOB)
    assert (len(issuer.requests), len(guarded.logins)) == (2, logins + 1)
    assert [(each.is_encrypted, each.is_logged_in) for each in guarded.received] == [(True, True)] * 7


@one_tls
async def test_mail_is_held_until_there_is_a_token_that_the_server_takes(new_post, guarded, issuer, certificate):
    refused = Answer(401, {"error": "invalid_client", "error_description": f"{SECRET} has\r\nexpired"})
    issuer.on("/token", refused, Answer(body=b"<html>"), token("revoked"), token("good"))
    post = await new_post(ca_file=certificate, **by_token(guarded, issuer))
    message = await post.send(ANN)
    for cause in ("invalid_client: *** has expired", "not a JSON object", "535"):
        assert message.progress.hold == "login" and cause in message.error and "revoked" not in message.error
        message = await post.retry(message)
    assert message.progress.status == "sent"


@one_tls
async def test_a_login_that_has_lapsed_on_an_open_connection_costs_no_attempt(post, guarded):
    await post.send(ANN)
    guarded.replies_to_mail[SENDER.email] = ["530 5.7.57 Client not authenticated to send mail"]
    progress = (await post.send(BOB)).progress
    assert (progress.status, progress.attempts) == ("sent", 1)


async def check_up(url, ca_file=None, **settings):
    settings = {"mail_from": SENDER.email, "max_attachment_bytes": 1 << 20} | settings
    return await doctor.check_up(MailSettings(smtp_url=url, smtp_ca_file=ca_file, **settings))


def troubles(checkups):
    return [(each.health, f"{each.found} | {each.advice}") for each in checkups if each.health != "ok"]


async def test_the_doctor_signs_in_and_sends_nothing(guarded, issuer, certificate):
    guarded.replies_to_rcpt[SENDER.email] = ["550 5.1.1 no such mailbox"]
    for settings, login in (({"url": guarded.url}, "password"), (by_token(guarded, issuer), "token")):
        checkups = await check_up(ca_file=certificate, **settings)
        assert [each.health for each in checkups] == ["ok"] * 3
        assert "TLSv1" in checkups[0].found and login in checkups[1].found
    assert guarded.offered == []


@one_tls
async def test_the_doctor_says_what_to_change(guarded, issuer, certificate, tmp_path):
    guarded.replies_to_mail[BOB] = ["550 no"]
    guarded.replies_to_rcpt[CAT] = [QUOTA]
    for changed, health, *words in [
        ({"url": ""}, "warning", "not set"),
        ({"url": tmp_path.as_uri()}, "warning", "nobody gets it"),
        ({"url": "mail.example"}, "fault", "must look like"),
        ({"url": f"smtp://127.0.0.1:{free_port()}"}, "fault", "no connection", "HOOKLINE_SMTP_URL"),
        ({"url": guarded.url.replace("word", "wort")}, "fault", "535", "percent-encoded"),
        ({"url": guarded.url.replace("smtp+starttls", "smtps")}, "fault", "smtp+starttls://"),
        ({"ca_file": None}, "fault", "certificate", "HOOKLINE_SMTP_CA_FILE"),
        (by_token(guarded, issuer) | {"url": guarded.url}, "fault", "no password"),
        (by_token(guarded, issuer) | {"smtp_oauth_token_url": f"http://127.0.0.1:{free_port()}"}, "fault", "no token"),
        ({"mail_from": ""}, "warning", "hookline@localhost", "HOOKLINE_MAIL_FROM"),
        ({"mail_from": BOB}, "fault", "550 no", "HOOKLINE_MAIL_FROM"),
        ({"mail_from": CAT}, "fault", "raise the quota"),
        ({"max_attachment_bytes": 30 << 20}, "warning", "HOOKLINE_MAX_ATTACHMENT_BYTES"),
    ]:
        [(found, said)] = troubles(await check_up(**{"url": guarded.url, "ca_file": certificate} | changed))
        assert found == health and all(word in said for word in words), said
        assert not any(secret in said for secret in (SECRET, LOGIN[1], "p%40ss"))


async def test_the_doctor_gives_up_on_a_silent_server(monkeypatch):
    monkeypatch.setattr(doctor, "TIMEOUT_S", 0.05)
    with Recorder() as silent:  # an HTTP server does not speak first
        [(health, said)] = troubles(await check_up(f"smtp://127.0.0.1:{silent.server_port}"))
    assert health == "fault" and "no answer" in said
