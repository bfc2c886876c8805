"""The service through which Alertmanager sends, so that a test message takes the same way as an alert.

Written by labslurm. POST /CHANNEL sends a group of alerts, and answers with what the far end said. Alertmanager tries
again for as long as that fails. GET / gives the failures that no success has followed.
"""

from __future__ import annotations

import contextlib
import hmac
import html
import json
import urllib.request
from collections.abc import Mapping
from dataclasses import asdict
from http.client import HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.error import HTTPError
from urllib.parse import unquote, urlsplit

from . import mail, monitoring_settings
from .alert_text import Message, message_for

SECONDS = 15
LARGEST_POST = 2**24


class Undelivered(Exception):
    pass


class _NoRedirect(urllib.request.HTTPRedirectHandler):
    """It would turn the POST into a GET, which succeeds and delivers nothing."""

    def redirect_request(self, *_: object) -> None:
        return None


def call(url: str, payload: object = None) -> str:
    """The address is a secret, so only its server is ever named."""
    parts = urlsplit(url)
    server = parts.netloc.rpartition("@")[2]
    data = None if payload is None else json.dumps(payload).encode()
    headers = {"User-Agent": "labslurm", **({"Content-Type": "application/json"} if data else {})}
    if parts.username:
        login = unquote(parts.username), unquote(parts.password or "")
        headers["Authorization"] = monitoring_settings.authorization(*login)
    request = urllib.request.Request(parts._replace(netloc=server).geturl(), data, headers)

    def said(code: int | None, content: bytes) -> str:
        text = content.decode(errors="replace")
        for secret in (parts.query, parts.path.strip("/")):
            text = text.replace(secret, "***") if len(secret) > 5 else text
        return mail.one_line(f"{code} {text}")

    try:
        try:
            with urllib.request.build_opener(_NoRedirect).open(request, timeout=SECONDS) as answer:
                return said(answer.status, answer.read(4096))
        except HTTPError as error:
            raise Undelivered(f"{server} answered {said(error.code, error.read(4096))}") from None
    except (OSError, HTTPException) as error:
        raise Undelivered(f"{server} does not answer: {mail.one_line(str(getattr(error, 'reason', error)))}") from None


def deliver(settings: Mapping[str, Any], channel: str, message: Message) -> str:
    if channel == "mail":
        try:
            if relay := mail.load():
                return mail.send(relay, settings["admins"], message.subject, message.body)
        except mail.MailError as error:
            raise Undelivered(str(error)) from None
        raise Undelivered("the relay's settings are missing")
    url = settings["urls"][channel]
    if channel == "slack":
        # Unescaped, a drain's reason could call <!channel> or pass for a link.
        return call(url, {"text": html.escape(f"*{message.subject}*\n{message.body}", quote=False)})
    if channel == "webhook":
        alerts = [asdict(alert) for alert in message.alerts]
        return call(url, {"cluster": message.cluster, "status": message.status, "alerts": alerts})
    return call(url)


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port: int, settings: Mapping[str, Any]) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.settings = settings
        self.failures: dict[str, str] = {}


class Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 5

    def do_GET(self) -> None:
        if self._is_admitted():
            self._answer(200, json.dumps(self.server.failures))

    def do_POST(self) -> None:
        if not self._is_admitted():
            return
        settings, channel = self.server.settings, self.path.strip("/")
        if channel not in settings["channels"]:
            self._answer(404, "there is no such channel")
            return
        posted = json.loads(self.rfile.read(min(int(self.headers["Content-Length"]), LARGEST_POST)))
        try:
            said = deliver(settings, channel, message_for(settings["cluster"], posted))
        except Undelivered as error:
            if self.server.failures.get(channel) != str(error):
                print(f"{channel}: {error}", flush=True)
            self.server.failures[channel] = str(error)
            self._answer(502, str(error))
        else:
            self.server.failures.pop(channel, None)
            self._answer(200, said)

    def _is_admitted(self) -> bool:
        wanted = monitoring_settings.authorization(monitoring_settings.USER, self.server.settings["password"])
        admitted = hmac.compare_digest(self.headers.get("Authorization", "").encode(), wanted.encode())
        if not admitted:
            self._answer(401, "Unauthorized")
        return admitted

    def _answer(self, status: int, text: str) -> None:
        with contextlib.suppress(OSError):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, format: str, *args: Any) -> None:
        """A heartbeat would put a line in the journal every minute, and a user as many as they like."""


if __name__ == "__main__":
    Server(monitoring_settings.NOTIFIER_PORT, monitoring_settings.load(monitoring_settings.CONTROLLER)).serve_forever()
