"""OpenSSH itself, against a server on loopback that notes the passwords which it is given."""

import socket
import threading
from contextlib import suppress

import paramiko
import pytest

from labslurm.inventory.model import Connection
from labslurm.transport.openssh import admits_new_login

PASSWORD = "only for the target"


class Listener(paramiko.ServerInterface):
    def __init__(self):
        self.heard = []

    def get_allowed_auths(self, username):
        return "password"

    def check_auth_password(self, username, password):
        self.heard.append(password)
        return paramiko.AUTH_FAILED


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    listener = Listener()
    with socket.create_server(("127.0.0.1", 0)) as listening:
        listening.settimeout(60)

        def serve():
            with suppress(OSError, EOFError, paramiko.SSHException):
                transport = paramiko.Transport(listening.accept()[0])
                transport.add_server_key(paramiko.ECDSAKey.generate())
                transport.start_server(server=listener)
                transport.join(60)

        thread = threading.Thread(target=serve)
        thread.start()
        (tmp_path / "config").write_text(
            f"Host *\n HostName 127.0.0.1\n Port {listening.getsockname()[1]}\n User ada\n PubkeyAuthentication no\n"
            f" UserKnownHostsFile {tmp_path}/known_hosts\n StrictHostKeyChecking accept-new\n"
        )
        # Without a terminal, so that whoever runs the tests is asked nothing.
        (tmp_path / "ssh").write_text(f'#!/bin/sh\nexec setsid --wait ssh -F {tmp_path}/config "$@"\n')
        (tmp_path / "ssh").chmod(0o755)
        yield listener
        thread.join()


def log_in(tmp_path, *options):
    return admits_new_login(
        Connection("target", password=PASSWORD, ssh_executable=f"{tmp_path}/ssh", ssh_options=options)
    )


def test_the_host_itself_is_given_its_password(server, tmp_path):
    log_in(tmp_path)
    assert server.heard == [PASSWORD]


@pytest.mark.parametrize("way", ["-oProxyJump=gate", "-oProxyCommand=ssh -F {}/config -W %h:%p gate"])
def test_a_jump_host_is_asked_and_is_not_given_it(server, tmp_path, way):
    assert not log_in(tmp_path, way.format(tmp_path))
    assert (tmp_path / "known_hosts").read_text()
    assert PASSWORD not in server.heard
