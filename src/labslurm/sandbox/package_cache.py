"""The hosts' only way out: an HTTP proxy that fetches from the sandbox's mirrors alone, and keeps what it fetched.

Each sandbox runs its own over one shared folder. That is safe because a file appears there whole or not at all.
"""

import fcntl
import hashlib
import json
import os
import shutil
import sys
import urllib.request
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from http.client import HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import TCPServer
from typing import Any
from urllib.error import HTTPError
from urllib.parse import unquote

from labslurm.sandbox.mirrors import plain_http

PORT = 13142  # Not 3142, which a machine's own apt cache may hold on every address.


class Store:
    def __init__(self, folder: Path, mirrors: Sequence[str]) -> None:
        self.folder = folder
        self.mirrors = mirrors

    def upstream_url(self, requested: str) -> str | None:
        for mirror in self.mirrors:
            path = requested.removeprefix(plain_http(mirror))
            if path != requested and path.startswith(("/dists/", "/pool/")) and ".." not in unquote(path).split("/"):
                return mirror + path
        return None

    def fetch(self, url: str) -> Path:
        file = self.folder / hashlib.sha256(url.encode()).hexdigest()
        never_changes = "/pool/" in url or "/by-hash/" in url
        # Hosts ask for the same package at the same moment: one downloads it and the others wait.
        with file.with_suffix(".lock").open("w") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            if never_changes and file.exists():
                return file
            try:
                _download(url, file)
            except (OSError, HTTPException) as error:
                withdrawn = isinstance(error, HTTPError) and error.code == HTTPStatus.NOT_FOUND
                # While the mirror is out of reach, the last index still matches the packages kept here.
                if withdrawn or not file.exists():
                    raise
        return file


def _download(url: str, file: Path) -> None:
    draft = file.with_suffix(".draft")
    with urllib.request.urlopen(url, timeout=30) as response, draft.open("wb") as output:
        shutil.copyfileobj(response, output)
        if int(response.headers.get("Content-Length", output.tell())) != output.tell():
            raise ConnectionError("the download was cut short")
    draft.replace(file)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, store: Store, *connection: Any) -> None:
        self.store = store
        super().__init__(*connection)

    def do_GET(self) -> None:
        url = self.store.upstream_url(self.path)
        if url is None:
            self._send_head(HTTPStatus.FORBIDDEN, "The sandbox reaches its Debian mirrors only")
            return
        try:
            file = self.store.fetch(url)
        except HTTPError as error:
            self._send_head(error.code, error.reason)
        except (OSError, HTTPException) as error:
            self.log_error("%s: %s", url, error)
            self._send_head(HTTPStatus.BAD_GATEWAY, "The sandbox's machine could not fetch this from the mirror")
        else:
            with file.open("rb") as content, suppress(ConnectionError):
                self._send_head(HTTPStatus.OK, "OK", os.fstat(content.fileno()).st_size)
                self.connection.sendfile(content)

    def _send_head(self, status: int, reason: str, length: int = 0) -> None:
        self.send_response(status, reason)
        self.send_header("Content-Length", str(length))
        self.end_headers()


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, address: tuple[str, int], store: Store) -> None:
        super().__init__(address, partial(_Handler, store))

    def server_bind(self) -> None:
        # HTTPServer would look up the name of the bridge's address, and wait for DNS to give up.
        TCPServer.server_bind(self)


def serve(settings_file: Path) -> None:
    settings = json.loads(settings_file.read_text())
    os.environ.update(settings["proxies"])
    Server((settings["address"], PORT), Store(Path(settings["folder"]), settings["mirrors"])).serve_forever()


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
