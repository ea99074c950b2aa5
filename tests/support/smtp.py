"""A real SMTP server on loopback, whose answers a test can set."""

import asyncio
import base64
import email
import email.policy
import ssl
import threading
import uuid
from collections import defaultdict
from typing import NamedTuple

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from local_cluster.ports import HOST, free_port
from tests.support.waiting import eventually


def new_email(name="ann"):
    return f"{name}-{uuid.uuid4().hex[:8]}@example.com"


def parse_mail(content):
    return email.message_from_bytes(content, policy=email.policy.default)


class Received(NamedTuple):
    sender: str
    recipients: list[str]
    content: bytes
    peer: tuple
    is_encrypted: bool
    is_logged_in: bool

    @property
    def mail(self):
        return parse_mail(self.content)


class MailServer:
    """A context manager. `tls` is `implicit` or `starttls`, with `certificate`; `login` is a user and a password.

    `tokens` are the XOAUTH2 tokens that it takes for that user.
    """

    def __init__(
        self,
        *,
        port=None,
        tls=None,
        certificate=None,
        login=None,
        tokens=None,
        most_recipients=None,
        most_connections=None,
        **options,
    ):
        self.port = port or free_port()
        self.url = f"smtp://{HOST}:{self.port}"
        self.received = []
        self.logins = []  # what XOAUTH2 was given
        self.most_recipients = most_recipients
        self._most_connections, self._sessions = most_connections, []
        self._user, self._tokens = login and login[0], tokens
        self.offered = []  # refused ones too
        # For each address, the replies to give before it is accepted.
        self.replies_to_mail = defaultdict(list)
        self.replies_to_rcpt = defaultdict(list)
        self.replies_to_data = defaultdict(list)
        self.may_answer = threading.Event()
        self.may_answer.set()
        if tls:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            context.load_cert_chain(certificate)
            options["ssl_context" if tls == "implicit" else "tls_context"] = context
        if login:

            def authenticate(server, session, envelope, mechanism, given):
                return AuthResult(success=(given.login.decode(), given.password.decode()) == login, handled=False)

            options |= {"authenticator": authenticate, "auth_require_tls": tls == "starttls"}
        if tokens is None:
            options["auth_exclude_mechanism"] = ["XOAUTH2"]
        self._controller = Controller(self, hostname=HOST, port=self.port, server_hostname="localhost", **options)

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *_):
        self.may_answer.set()
        self._controller.stop()

    def to(self, address):
        """The first mail for the address, once it has come."""
        return eventually(lambda: self.all_to(address))[0]

    def all_to(self, address):
        return [each for each in self.received if address in each.recipients]

    async def auth_XOAUTH2(self, server, arguments):
        self.logins.append(given := base64.b64decode(arguments[1]).decode())
        if given in [f"user={self._user}\x01auth=Bearer {token}\x01\x01" for token in self._tokens]:
            return AuthResult(success=True)
        await server.challenge_auth('{"status":"401"}')
        return AuthResult(success=False, handled=False)

    async def handle_EHLO(self, server, session, envelope, hostname, responses):
        self._sessions = [each for each in self._sessions if each.transport and each is not server]
        if len(self._sessions) == self._most_connections:
            return ["421 Too many concurrent SMTP connections; please try again later."]
        self._sessions.append(server)
        session.host_name = hostname
        return responses

    async def handle_MAIL(self, server, session, envelope, address, options):
        if replies := self.replies_to_mail[address]:
            return replies.pop(0)
        envelope.mail_from = address
        return "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if replies := self.replies_to_rcpt[address]:
            return replies.pop(0)
        if len(envelope.rcpt_tos) == self.most_recipients:
            return "452 4.5.3 Error: too many recipients"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        is_encrypted = server.transport.get_extra_info("ssl_object") is not None
        came = Received(
            envelope.mail_from, envelope.rcpt_tos, envelope.content, session.peer, is_encrypted, session.authenticated
        )
        self.offered.append(came)
        await asyncio.to_thread(self.may_answer.wait)
        if replies := self.replies_to_data[envelope.rcpt_tos[0]]:
            return replies.pop(0)
        self.received.append(came)
        return "250 OK"
