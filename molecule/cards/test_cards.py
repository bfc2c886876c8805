"""Students log in to a node that was in use before the install, which has no labslurm.yml at first."""

import shlex

import pytest
from lab import wait_until

BOTH = ["/dev/nvidia0", "/dev/nvidia1"]
CLAIM = "n0: a login outside a job opens no card"
SERVICE = "labslurm-gpu-guard"
USERS = "sudo useradd -ms /bin/bash -u 1501 ada && sudo useradd -ms /bin/bash -u 1502 bo"
NODE = r"""
apt-get -qq update && apt-get -qq install --no-install-recommends cron dbus-user-session tmux
nvidia-smi
groupadd staffers
echo 'bo ALL=(root) NOPASSWD: /usr/bin/nvidia-smi' >/etc/sudoers.d/bo
install /dev/stdin /usr/local/bin/cards <<'END'
#!/bin/sh
echo cards: $(cat /dev/nvidia[0-9]* 2>&1 | grep 'No such device or address' | cut -d: -f2)
END
for user in ada bo; do
  runuser -l $user -c "ssh-keygen -qN '' -t ed25519 -f ~/.ssh/id_ed25519; cp .ssh/id_ed25519.pub .ssh/authorized_keys"
done
"""
# Each turn opens the cards from a new process, as a training's workers do.
TRAINING = "sh -c 'while [ ! -e stop ]; do cards >>training.log; sleep 1; done'"
DESKTOP = "sudo systemd-run -q -u desktop -p User=bo -p PAMName=login -E XDG_SEAT=seat0 -E XDG_SESSION_TYPE=wayland"


def ssh(lab, user, line, status=0):
    options = "-oBatchMode=yes -oStrictHostKeyChecking=accept-new -oLogLevel=error"
    return lab.on("n0", f"sudo -u {user} ssh {options} localhost {shlex.quote(line)}", status=status)


def opened(output):
    title, *cards = output.splitlines()[-1].split()
    assert title == "cards:", output
    return cards


def written(lab, path):
    """The cards in a file that something is about to write."""
    return opened(wait_until(lambda: lab.on("n0", f"sudo cat {path} 2>/dev/null; true"), 90))


def typed_in_tmux(lab, user):
    ssh(lab, user, "rm -f typed; tmux send-keys 'cards >typed' Enter")
    return written(lab, f"/home/{user}/typed")


@pytest.fixture(scope="module")
def installed(lab):
    """ada trains in tmux, and bo has left one idle."""
    for host in ("control", "n0"):
        lab.on(host, USERS)
    lab.on("n0", "sudo sh -e", typed=NODE)
    ssh(lab, "ada", f"tmux new -d {shlex.quote(TRAINING)} \\; new-window")
    ssh(lab, "bo", "tmux new -d")
    assert opened(ssh(lab, "bo", "cards")) == BOTH
    logins = "sudo find /etc/pam.d /etc/ssh -type f -exec sha256sum {} + | sort"
    before = lab.on("n0", logins)
    output = lab.labslurm("install", "--yes")
    assert lab.on("n0", logins) == before
    return output


@pytest.fixture(scope="module")
def job(lab, installed):
    return lab.start_job("-c1 --gres=gpu:1")


def test_a_login_reaches_its_files_and_no_card(lab, installed, job):
    assert opened(ssh(lab, "bo", "cards")) == []
    assert ssh(lab, "bo", "echo kept >notes; cat notes") == "kept"
    assert "n0: a login outside a job can no longer open the cards" in installed
    assert f"passed     {CLAIM}" in installed


def test_a_job_administrators_and_sudo_reach_them(lab, job):
    assert len(opened(lab.on("control", "cd /tmp && sudo -u bo srun -Q -I60 --mem=100M --gres=gpu:1 cards"))) == 1
    assert opened(lab.on("n0", "cards")) == BOTH
    assert ssh(lab, "bo", "nvidia-smi -L", status=6) == "No devices were found"
    assert ssh(lab, "bo", "sudo nvidia-smi -L").count("GPU-") == 2


def test_the_other_ways_in_are_closed_too(lab, installed):
    lab.on("n0", "sudo mknod -m 666 /dev/other-card c 195 0 && sudo systemctl daemon-reload")
    assert "Operation not permitted" in ssh(lab, "bo", "cat /dev/other-card", status=1)
    assert opened(ssh(lab, "bo", "systemd-run --user --quiet --pipe cards")) == []
    assert typed_in_tmux(lab, "bo") == []
    # Stopped, cron loses its cgroup. Started, it runs this line as it does after a boot.
    ssh(lab, "bo", "echo '@reboot sleep 2; /usr/local/bin/cards >cron.log' | crontab -")
    lab.on("n0", "sudo systemctl stop cron && sudo rm -f /run/crond.reboot && sudo systemctl start cron")
    assert written(lab, "/home/bo/cron.log") == []


def test_earlier_work_keeps_the_cards_until_it_ends(lab, installed):
    lab.on("n0", f"sudo systemctl restart {SERVICE}")
    turns = len(ssh(lab, "ada", "cat training.log").splitlines())
    assert opened(ssh(lab, "ada", "cards")) == []
    wait_until(lambda: len(ssh(lab, "ada", "cat training.log").splitlines()) > turns + 1)
    assert {tuple(opened(line)) for line in ssh(lab, "ada", "cat training.log").splitlines()} == {tuple(BOTH)}
    assert "earlier work of uid 1501" in lab.on("n0", f"systemctl status {SERVICE}")
    ssh(lab, "ada", "touch stop")
    wait_until(lambda: "earlier work" not in lab.on("n0", f"systemctl status {SERVICE}"))
    assert typed_in_tmux(lab, "ada") == []


def test_a_desktop_has_the_cards_and_its_users_ssh_does_not(lab, installed):
    programs = "sleep 1; cards >/home/bo/session; systemd-run --user -q --pipe cards </dev/null >/home/bo/app"
    lab.on("n0", f"{DESKTOP} sh -c '{programs}; sleep 600'")
    assert written(lab, "/home/bo/session") == written(lab, "/home/bo/app") == BOTH
    assert opened(ssh(lab, "bo", "sleep 1; cards")) == []
    lab.on("n0", "sudo loginctl terminate-seat seat0")
    wait_until(lambda: opened(ssh(lab, "bo", "systemd-run --user --quiet --pipe cards")) == [])


def test_without_the_service_everything_works_and_is_reported(lab, job):
    lab.on("n0", f"sudo systemctl stop {SERVICE} && sudo rm -r /usr/local/libexec/labslurm/gpu_guard")
    assert opened(ssh(lab, "bo", "cards")) == BOTH
    assert len(lab.open_cards("--gres=gpu:1")) == 1
    assert [finding["id"] for finding in lab.json("doctor", status=1)["findings"]] == ["gpus-open"]
    assert f"failed     {CLAIM}" in lab.labslurm("verify", status=1)


def test_with_ssh_needs_job_a_login_has_its_jobs_card(lab, job):
    lab.configure(access={"ssh_needs_job": True, "admin_groups": ["staffers"]})
    assert f"passed     {CLAIM}" in lab.labslurm("install", "--yes")
    ssh(lab, "bo", "true", status=255)
    options = "--parsable -D /tmp -o /dev/null -c1 --mem=100M --gres=gpu:1"
    own = lab.on("control", f"cd /tmp && sudo -u bo sbatch {options} --wrap 'cards >/home/bo/job; sleep 600'")
    assert len(cards := written(lab, "/home/bo/job")) == 1
    assert opened(ssh(lab, "bo", "cards")) == cards
    assert typed_in_tmux(lab, "bo") == []
    lab.on("control", f"sudo scancel {own}")
    lab.on("n0", "sudo usermod -aG staffers ada")
    wait_until(lambda: opened(ssh(lab, "ada", "cards")) == BOTH, 10)
    assert lab.job_state(job) == "RUNNING"


def test_it_goes_off_and_on_under_a_job_and_outlasts_a_reboot(lab, job):
    lab.configure(access={"gpus_need_job": False})
    assert "n0: every login can open the cards again" in lab.labslurm("install", "--yes")
    assert opened(ssh(lab, "bo", "cards")) == BOTH
    assert lab.on("n0", "sudo find /etc /usr/local /var/lib -xdev -name '*gpu[-_]guard*'") == ""
    lab.configure()
    lab.labslurm("install", "--yes")
    assert opened(ssh(lab, "bo", "cards")) == []
    assert lab.job_state(job) == "RUNNING"
    lab.labslurm("plan", "--check")
    lab.on("control", f"scancel {job}")
    lab.sandbox("reboot", "n0")
    lab.on("n0", "sudo nvidia-smi")
    wait_until(lambda: lab.on("n0", "test -e /run/nologin || echo up") == "up")
    assert opened(ssh(lab, "bo", "cards")) == []
