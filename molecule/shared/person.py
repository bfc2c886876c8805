"""Logging in as a person would."""

import shlex
import subprocess
import time

import paramiko


class Person:
    def __init__(self, lab, key="person_key"):
        self.folder, self.addresses = lab.folder, {name: host["address"] for name, host in lab.hosts().items()}
        self.key = lab.folder / key
        if not self.key.exists():
            subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-C", key, "-f", self.key], check=True)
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
