"""`init` and `trust` meet a host behind a jump host, on another port, with a password alone."""

import subprocess
from functools import partial

PASSWORD = "two words {{ $x"


def test_from_a_password_to_a_plan(lab, tmp_path):
    hosts = lab.hosts()
    lab.on("new", "sudo useradd -m ada && sudo chpasswd", typed=f"ada:{PASSWORD}\n")
    lab.on("new", "sudo tee /etc/sudoers.d/ada", typed="ada ALL=(ALL) ALL\n")
    lab.on("new", "sudo tee /etc/ssh/sshd_config.d/00.conf", typed="Port 22\nPort 2222\nPasswordAuthentication yes\n")
    lab.on("new", "sudo systemctl restart ssh")
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
    (tmp_path / "ssh_config").write_text(
        f"Host gate\n HostName {hosts['control']['address']}\n User admin\n IdentityFile {lab.folder}/id_ed25519\n"
        f"Host *\n UserKnownHostsFile {tmp_path}/known_hosts\n IdentitiesOnly yes\n"
    )
    # OpenSSH finds its config through the password file and not HOME, so ours is named in a wrapper.
    (tmp_path / "ssh").write_text(f'#!/bin/sh\nexec /usr/bin/ssh -F {tmp_path}/ssh_config "$@"\n')
    (tmp_path / "ssh").chmod(0o755)
    labslurm = partial(lab.labslurm, PATH=f"{tmp_path}:/usr/bin:/bin")
    here = ("-i", tmp_path / "hosts.ini")

    answers = ("--controller", f"new={hosts['new']['address']}", "--compute", "new", "--port", "2222", "--jump", "gate")
    error = labslurm("init", *here, *answers, "-u", "ada", "--private-key", tmp_path / "key", status=1)
    assert "its host key was not recorded" in error
    assert "exists already" in labslurm("init", *here, *answers, status=2)
    assert "labslurm trust" in labslurm("plan", *here, status=1)

    fingerprint = lab.on("new", "ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub").split()[1]
    assert f"{fingerprint} (new)" in labslurm("trust", *here, "--yes")
    assert "SSH refused the login" in labslurm("plan", *here, status=1)
    assert "was refused" in labslurm("trust", *here, "-k", typed="wrong\n", status=1)
    assert "add new" in labslurm("plan", *here, "-k", "-K", typed=f"{PASSWORD}\n" * 2)
    for _ in range(2):
        assert "(known)" in labslurm("trust", *here, "-k", typed=f"{PASSWORD}\n")
    assert lab.on("new", "sudo cat ~ada/.ssh/authorized_keys") == (tmp_path / "key.pub").read_text().strip()

    (tmp_path / "vault-password").write_text("open sesame")
    (tmp_path / "group_vars").mkdir()
    (tmp_path / "group_vars/all.yml").write_text(f"ansible_become_password: !unsafe '{PASSWORD}'\n")
    vault = ("--vault-password-file", tmp_path / "vault-password")
    encrypt = [lab.program.with_name("ansible-vault"), "encrypt", *vault, tmp_path / "group_vars/all.yml"]
    subprocess.run(encrypt, input=b"", capture_output=True, check=True)
    output = labslurm("install", *here, *vault)
    assert "passed     new: a job with gpu:rtx3090:1 opens its own and no other" in output
    assert "srun from new as ada" in output
