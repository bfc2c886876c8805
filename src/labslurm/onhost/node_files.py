#!/usr/bin/python3 -I
"""Read-only SFTP between a cluster's hosts, for a user who shows a munge credential. Written by labslurm.

node-files --serve                   the service, with the connection as its input and output
node-files [OPTION...] NODE sftp     what sftp runs in place of ssh

Whoever can make a user's credential can already run jobs as that user. No program of theirs runs here.
"""

from __future__ import annotations

import contextlib
import os
import pwd
import re
import socket
import subprocess
import sys
import threading

SFTP_SERVER = "/usr/lib/openssh/sftp-server"
LONGEST_LINE, PATIENCE_SECONDS = 2048, 20
WELCOME = "ok"


class Refusal(Exception):
    pass


def read_line(peer: socket.socket) -> str:
    """Byte by byte, as what follows it is SFTP's."""
    line = b""
    while len(line) < LONGEST_LINE and (byte := peer.recv(1)) not in (b"", b"\n"):
        line += byte
    return line.decode("ascii", "replace")


def purpose(node_address: str, client_address: str) -> str:
    """munge takes a credential once on each host, so one that was overheard must be of no use elsewhere."""
    return f"labslurm-fetch from {client_address} to {node_address}"


def owner_of(decoded: str, expected: str) -> pwd.struct_passwd:
    """`decoded` is what `unmunge --keys=UID` printed."""
    found = re.fullmatch(r"UID:[^\n]*\((\d+)\)\n+(.*)", decoded, re.DOTALL)
    if not found or found[2] != expected:
        raise Refusal("it refuses the munge credential")
    if int(found[1]) == 0:
        raise Refusal("root has SSH for this")
    try:
        return pwd.getpwuid(int(found[1]))
    except KeyError:
        raise Refusal(f"it has no account with the uid {found[1]}") from None


def serve() -> None:
    peer = socket.socket(fileno=os.dup(0))
    peer.settimeout(PATIENCE_SECONDS)
    unmunge = ["unmunge", "--keys=UID"]
    decoded = subprocess.run(unmunge, input=read_line(peer), capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    expected = purpose(peer.getsockname()[0], peer.getpeername()[0])
    try:
        account = owner_of(decoded.stdout if decoded.returncode == 0 else "", expected)
    except Refusal as refusal:
        peer.sendall(f"{refusal}\n".encode())
        raise
    print(f"{account.pw_name} from {peer.getpeername()[0]}", file=sys.stderr, flush=True)
    os.initgroups(account.pw_name, account.pw_gid)
    os.setgid(account.pw_gid)
    os.setuid(account.pw_uid)
    with contextlib.suppress(OSError):
        os.chdir(account.pw_dir)
    peer.sendall(f"{WELCOME}\n".encode())
    peer.settimeout(None)
    os.execve(SFTP_SERVER, [SFTP_SERVER, "-R"], {})


def connect(node: str, port: int) -> None:
    try:
        peer = socket.create_connection((node, port), PATIENCE_SECONDS)
    except OSError as error:
        raise Refusal(f"{node}: {error}. If you can log in there, use scp.") from None
    payload = purpose(peer.getpeername()[0], peer.getsockname()[0])
    munge = ["munge", "--restrict-uid=0", f"--string={payload}"]
    peer.sendall(subprocess.run(munge, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=True).stdout)
    if (answer := read_line(peer)) != WELCOME:
        raise Refusal(f"{node}: {answer or 'it hung up'}")
    peer.settimeout(None)
    threading.Thread(target=send_requests, args=(peer,), daemon=True).start()
    while chunk := peer.recv(2**16):
        sys.stdout.buffer.write(chunk)
        sys.stdout.buffer.flush()


def send_requests(peer: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while chunk := os.read(0, 2**16):
            peer.sendall(chunk)
        peer.shutdown(socket.SHUT_WR)


def main(arguments: list[str]) -> None:
    if arguments == ["--serve"]:
        serve()
    else:
        port = next(word for word in arguments if word.startswith("-oPort")).removeprefix("-oPort")[1:]
        connect(arguments[-2], int(port))


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except (Refusal, OSError, subprocess.SubprocessError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
