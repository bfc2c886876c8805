"""The campus's servers, and logging in as a person would."""

import shlex
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import paramiko
import pytest


@dataclass
class Campus:
    passwords: ClassVar = {
        "reader": " R3ad {{ x }} $HOME #;é\\ ",
        "people": "People-pw-77x",
        "administrator": "Adm1n-pw-88y",
    }
    address: str
    second_address: str


@pytest.fixture(scope="session", autouse=True)
def campus_starting(lab):
    """Samba is slow to install, so that goes on behind the first tests."""
    address = lab.hosts()["dc"]["address"]
    campus = Campus(address, f"{address.rpartition('.')[0]}.200")

    def start():
        files = {f"{name}.pw": text for name, text in campus.passwords.items()}
        for name, text in {**files, "campus.sh": Path(__file__).with_name("campus.sh").read_text()}.items():
            lab.on("dc", f"sudo install -D -m 600 /dev/stdin /srv/campus/{name}", typed=text)
        lab.on("dc", f"test -e /srv/campus/ca.pem || sudo sh /srv/campus/campus.sh {address} {campus.second_address}")
        for name in ("ca.pem", "other-ca.pem"):
            (lab.folder / name).write_text(lab.on("dc", f"cat /srv/campus/{name}"))
        return campus

    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(start)


@pytest.fixture(scope="session")
def campus(lab, campus_starting):
    lab.variables["CAMPUS_BIND"] = Campus.passwords["reader"]
    return campus_starting.result()


class Person:
    def __init__(self, lab):
        self.folder, self.addresses = lab.folder, {name: host["address"] for name, host in lab.hosts().items()}
        self.key = lab.folder / "person_key"
        if not self.key.exists():
            subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", self.key], check=True)
        self.public_key = self.key.with_suffix(".pub")

    def run(self, user, password, line="true", host="control", answers=()):
        """What the line prints, or None if the login is refused. Without a password, the key is used."""
        with paramiko.SSHClient() as client:
            client.load_host_keys(str(self.folder / "known_hosts"))
            proof = {"password": password} if password else {"pkey": paramiko.Ed25519Key(filename=str(self.key))}
            alone = {"allow_agent": False, "look_for_keys": False, "auth_timeout": 90, "banner_timeout": 90}
            started = time.monotonic()
            try:
                client.connect(self.addresses[host], username=user, **proof, **alone)
            except paramiko.AuthenticationException:
                assert time.monotonic() - started < 90, "a login that hangs is not a refusal"
                return None
            typed, output, _ = client.exec_command(f"bash -c {shlex.quote(line)} 2>&1", timeout=180)
            typed.write("".join(f"{answer}\n" for answer in answers))
            typed.channel.shutdown_write()
            return output.read().decode().strip()

    def runs_a_job(self, user, password):
        """Their uid, once it is seen to be the same at login and in a job on both nodes."""
        output = self.run(user, password, "id -u; stat -c %u ~; srun -Q -I90 -N2 -D /tmp --mem=100M id -u")
        assert output, f"{user} is refused"
        uid, *others = output.splitlines()
        assert others == [uid] * 3
        return int(uid)


@pytest.fixture(scope="session")
def person(lab):
    return Person(lab)
