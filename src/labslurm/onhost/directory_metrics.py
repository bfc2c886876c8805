"""Whether the directory's servers answer, and when certificates end. Written by labslurm."""

from __future__ import annotations

import contextlib
import re
import socket
import ssl
import subprocess
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from .check_gpus import text_of
from .textfile import Gauge

SSSD_CONF = Path("/etc/sssd/sssd.conf")
CERTIFICATES = (Path("/etc/sssd/labslurm-ca.pem"), Path("/etc/labslurm-nginx/site.pem"))
SECONDS = 10
# LDAP's request for StartTLS, and an anonymous bind. Any answer to the second shows a server that is not hung.
_START_TLS = b"\x30\x1d\x02\x01\x01\x77\x18\x80\x161.3.6.1.4.1.1466.20037"
_BIND = b"\x30\x0c\x02\x01\x02\x60\x07\x02\x01\x03\x04\x00\x80\x00"


def ask(uri: str, start_tls: bool) -> str | None:
    """The server's certificate, if it has one. Raises OSError if it does not answer. Nothing secret is sent."""
    server = urlsplit(uri)
    is_ldaps = server.scheme == "ldaps"
    with contextlib.ExitStack() as stack:
        address = server.hostname, server.port or (636 if is_ldaps else 389)
        link = stack.enter_context(socket.create_connection(address, SECONDS))
        certificate = None
        if start_tls and not is_ldaps:
            link.sendall(_START_TLS)
            link.recv(4096)
        if start_tls or is_ldaps:
            # One that has already ended must be read too.
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            link = secure = stack.enter_context(context.wrap_socket(link, server_hostname=server.hostname))
            certificate = ssl.DER_cert_to_PEM_cert(secure.getpeercert(binary_form=True) or b"")
        link.sendall(_BIND)
        if not link.recv(4096):
            raise OSError("it hung up")
        return certificate


def ends(pem: str) -> list[int]:
    """When each certificate in it ends."""
    found = []
    for one in re.findall(r"-----BEGIN CERTIFICATE-----.+?-----END CERTIFICATE-----", pem, re.DOTALL)[:20]:
        argv = ["openssl", "x509", "-noout", "-enddate"]
        said = subprocess.run(argv, input=one, capture_output=True, text=True, timeout=SECONDS, check=False).stdout
        if said.startswith("notAfter="):
            found.append(ssl.cert_time_to_seconds(said.partition("=")[2].strip()))
    return found


def collect() -> Iterator[Gauge]:
    conf = text_of(SSSD_CONF)
    uris = re.search(r"^ldap_uri = (.+)$", conf, re.MULTILINE) if conf.startswith("# Written by labslurm") else None
    certificates = {str(path): text_of(path) for path in CERTIFICATES}
    for uri in uris[1].split(", ") if uris else ():
        try:
            certificates[uri] = ask(uri, "ldap_id_use_start_tls = true" in conf) or ""
        except OSError:
            yield Gauge("directory_up", 0, {"server": uri})
        else:
            yield Gauge("directory_up", 1, {"server": uri})
    for name, pem in certificates.items():
        if times := ends(pem):
            # A file of CAs keeps the old one beside its successor, where a chain is as good as its first to end.
            end = max(times) if name.endswith("-ca.pem") else min(times)
            yield Gauge("certificate_end_timestamp_seconds", end, {"certificate": name})
