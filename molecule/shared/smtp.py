"""A real SMTP server that keeps what it is sent. It asks for TLS and a login, as a campus relay does."""

import email
import email.policy
import secrets
import socket
import ssl

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from labslurm.features.directory import certificates
from labslurm.sandbox import state

USER = "cluster"


class Server:
    """`messages` are as they came, each with `.recipients` from its envelope. `refusals` has an answer by address."""

    def __init__(self, address, folder, tls="starttls", methods=("PLAIN", "LOGIN")):
        self.address, self.tls, self.methods = address, tls, methods
        self.messages, self.refusals, self.logins = [], {}, []
        with socket.create_server((address, 0)) as free:
            self.port = free.getsockname()[1]
        self.ca_file, self.password_file, own = (folder / f"smtp-{name}" for name in ("ca.pem", "password", "own.pem"))
        ca_key, key = certificates.new_key(), certificates.new_key()
        self.ca_file.write_text(certificates.ca_certificate(ca_key))
        own.write_text(key + certificates.server_certificate(ca_key, key, address))
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._context.load_cert_chain(own)
        self._running = None
        self.set_password(secrets.token_urlsafe())

    @property
    def settings(self):
        """The value of notify.mail."""
        return {
            "relay": f"{self.address}:{self.port}",
            "from": "cluster@lab.example",
            "domain": "lab.example",
            "user": USER,
            "password": {"file": str(self.password_file)},
            "tls": self.tls,
            **({} if self.tls == "none" else {"ca_cert": str(self.ca_file)}),
        }

    def set_password(self, password):
        self.password = password
        self.password_file.touch(0o600)
        self.password_file.write_text(password)

    def start(self):
        self._running = Controller(
            self,
            self.address,
            self.port,
            ready_timeout=60,
            server_hostname="smtp.lab.example",
            ssl_context=self._context if self.tls == "implicit" else None,
            tls_context=self._context if self.tls == "starttls" else None,
            require_starttls=self.tls == "starttls",
            auth_require_tls=self.tls == "starttls",
            auth_exclude_mechanism={"PLAIN", "LOGIN"} - set(self.methods),
            authenticator=self._authenticate,
        )
        self._running.start()

    def stop(self):
        if self._running:
            self._running.stop()
        self._running = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def _authenticate(self, server, session, envelope, method, given):
        self.logins.append(given.login.decode())
        return AuthResult(success=tuple(given) == (USER.encode(), self.password.encode()), handled=False)

    async def handle_MAIL(self, server, session, envelope, address, options):
        if not session.authenticated:
            return "530 5.7.0 Authentication required"
        envelope.mail_from = address
        return "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.refusals:
            return self.refusals[address]
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content.replace(b"\r\n", b"\n"), policy=email.policy.default)
        message.recipients = list(envelope.rcpt_tos)
        self.messages.append(message)
        return "250 2.0.0 Queued"


class Mailbox(Server):
    """On a sandbox's bridge, where its hosts reach it."""

    def __init__(self, lab, **options):
        super().__init__(state.load(lab.name).bridge_address, lab.folder, **options)
