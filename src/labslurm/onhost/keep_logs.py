#!/usr/bin/python3 -I
"""keep-logs SETTINGS: keeps the logs that a cluster's hosts send, within a fixed size. Written by labslurm.

A line is `TOKEN TIME SOURCE: TEXT`, and belongs to the address that it came from. Only root on a host knows the token.
SETTINGS is JSON with `address`, `port`, `token`, `senders` (addresses by name), `store` and `max_mb`.
"""

from __future__ import annotations

import asyncio
import contextlib
import hmac
import json
import os
import re
import shutil
import socket
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

BLOCK = 4096
LONGEST_LINE = 16384
SPARE_BYTES = 500 * 2**20  # of the disk, which Slurm's state needs more
BYTES_A_SECOND = 2**20  # from one connection; the rest waits on its host
MOST_CONNECTIONS = 4
IP_FREEBIND = 15
_LINE = re.compile(rb"(\S+) (\S+ ([a-z][a-z-]{0,30}): .*)", re.DOTALL)


class HostLogs:
    """One host's files, DAY.SOURCE.NUMBER.log. Room is made before each write, at the cost of the largest source."""

    def __init__(self, folder: Path, share: int) -> None:
        self.folder, self.share = folder, share
        self._file_bytes = max(BLOCK, share // 16)
        self._current: dict[str, tuple[Path, int]] = {}
        self._used = 0
        self._make_room(0)

    def add(self, source: str, lines: list[bytes]) -> None:
        batch = bytearray()
        for line in lines:
            if batch and len(batch) + len(line) > self._file_bytes:
                self._write(source, bytes(batch))
                batch.clear()
            batch += line[: self._file_bytes - 1] + b"\n"
        self._write(source, bytes(batch))

    def _write(self, source: str, data: bytes) -> None:
        if self._used + len(data) + BLOCK > self.share:
            self._make_room(len(data) + BLOCK + self._file_bytes)
        day = time.strftime("%Y-%m-%d")
        path, size = self._current.get(source, (self.folder, 0))
        if not path.name.startswith(f"{day}.") or size + len(data) > self._file_bytes:
            path, size = self.folder / f"{day}.{source}.{time.time_ns()}.log", 0
            self._used += BLOCK
        self.folder.mkdir(exist_ok=True)
        with path.open("ab") as file:
            file.write(data)
        self._current[source] = path, size + len(data)
        self._used += len(data)

    def _make_room(self, needed: int) -> None:
        """It counts afresh, since files are also deleted by age."""
        files: dict[str, list[tuple[float, Path, int]]] = defaultdict(list)
        for path in self.folder.glob("*.log"):
            with contextlib.suppress(OSError):
                status = path.stat()
                files[path.name.split(".")[1]].append((status.st_mtime, path, status.st_size + BLOCK))
        sizes = {source: sum(size for _, _, size in found) for source, found in files.items()}
        for found in files.values():
            found.sort(reverse=True)
        while any(sizes.values()) and sum(sizes.values()) + needed > self.share:
            largest = max(sizes, key=sizes.__getitem__)
            _, oldest, size = files[largest].pop()
            oldest.unlink(missing_ok=True)
            sizes[largest] -= size
            if not files[largest]:
                self._current.pop(largest, None)
        self._used = sum(sizes.values())


class Receiver:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.store, self._token = Path(settings["store"]), settings["token"].encode()
        self.store.mkdir(parents=True, exist_ok=True)
        # A host that has left counts until its files have gone by age.
        names = {*settings["senders"], *(path.parent.name for path in self.store.glob("*/*.log"))}
        logs = {name: HostLogs(self.store / name, settings["max_mb"] * 2**20 // len(names)) for name in names}
        self._logs = {address: logs[name] for name, address in settings["senders"].items()}
        self._connections: dict[tuple[str, bool], list[asyncio.StreamWriter]] = defaultdict(list)
        self._trouble = ""

    def genuine(self, lines: list[bytes]) -> dict[str, list[bytes]]:
        """The lines that have the token, without it, by source."""
        found = defaultdict(list)
        for line in lines:
            if (parts := _LINE.fullmatch(line)) and hmac.compare_digest(parts[1], self._token):
                found[parts[3].decode()].append(parts[2])
        return found

    def keep(self, address: str, found: dict[str, list[bytes]]) -> None:
        trouble = ""
        try:
            if shutil.disk_usage(self.store).free < SPARE_BYTES:
                raise OSError(f"the disk under {self.store} is nearly full")
            for source, lines in found.items():
                self._logs[address].add(source, lines)
        except OSError as error:
            trouble = error.strerror or str(error)
        if trouble and trouble != self._trouble:
            print(f"lines are not kept: {trouble}", flush=True)
        self._trouble = trouble

    def _count(self, address: str, has_token: bool, writer: asyncio.StreamWriter) -> None:
        """The oldest gives way, and only to its own kind, so that idle connections keep no sender out."""
        connections = self._connections[address, has_token]
        connections[:] = [*(other for other in connections if not other.is_closing()), writer]
        if len(connections) > MOST_CONNECTIONS:
            connections.pop(0).close()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        address = (writer.get_extra_info("peername") or [""])[0]
        with contextlib.closing(writer), contextlib.suppress(OSError):
            if address not in self._logs:
                return
            self._count(address, False, writer)
            rest, has_token = b"", False
            while data := await reader.read(4 * LONGEST_LINE):
                *lines, rest = (rest + data).split(b"\n")
                found = self.genuine(lines)
                if not has_token and not found and (lines or len(rest) > LONGEST_LINE):
                    return
                if found and not has_token:
                    has_token = True
                    with contextlib.suppress(ValueError):
                        self._connections[address, False].remove(writer)
                    self._count(address, True, writer)
                rest = rest[:LONGEST_LINE]
                self.keep(address, found)
                await asyncio.sleep(len(data) / BYTES_A_SECOND)


async def main(settings: dict[str, Any]) -> None:
    listener = socket.socket()
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    # At boot the address may not be there yet.
    listener.setsockopt(socket.IPPROTO_IP, IP_FREEBIND, 1)
    listener.bind((settings["address"], settings["port"]))
    server = await asyncio.start_server(Receiver(settings).serve, sock=listener)
    await server.serve_forever()


if __name__ == "__main__":
    os.umask(0o077)
    asyncio.run(main(json.loads(Path(sys.argv[1]).read_bytes())))
