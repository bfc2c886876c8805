"""The README, typed on a terminal by someone without root, on Debian 12: a git URL, pipx and ansible-core 2.19."""

import re

import pytest

PASSWORD = "open sesame"
PROMPT = r"ada@desk\S+\$ "


@pytest.fixture(scope="module")
def desk(lab, desk_on):
    """Her servers want a password for SSH and for sudo, as after Debian's installer."""
    for host in ("control", "gpu"):
        lab.on(host, "sudo useradd -m -G sudo ops && sudo chpasswd", typed=f"ops:{PASSWORD}\n")
        lab.on(host, "sudo tee /etc/ssh/sshd_config.d/00.conf", typed="PasswordAuthentication yes\n")
        lab.on(host, "sudo systemctl restart ssh")
    desk = desk_on("desk", "pipx git openssh-client")
    desk.run("ssh-keygen -y -f .ssh/id_ed25519 >.ssh/id_ed25519.pub; git clone -q /srv/goods/labslurm.bundle repo")
    desk.run("pipx install git+file://localhost$HOME/repo && pipx ensurepath")
    return desk


def converse(terminal, command, *answers):
    """Type a command, answer each question when it comes, and return what the screen showed, without its colours."""
    terminal.sendline(command)
    shown = ""
    for question, answer in answers:
        asked = terminal.expect([re.escape(question), PROMPT]) == 0
        shown += terminal.before + terminal.after
        assert asked, f"{question!r} was not asked:\n{shown}"
        terminal.sendline(answer)
    terminal.expect(PROMPT)
    return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", shown + terminal.before)


def test_init_and_install(lab, desk):
    hosts, terminal = lab.hosts(), desk.terminal()
    assert "the inventory does not exist" in converse(terminal, "labslurm install -K")
    shown = converse(
        terminal,
        "labslurm init",
        ("The controller", f"control={hosts['control']['address']}"),
        ("The compute hosts", "gpu[1-"),
        ("The compute hosts", f"gpu={hosts['gpu']['address']}"),
        ("The SSH account", "ops"),
        ("The cluster's name", ""),
        ("Slurm's series", ""),
        ("Is that the key of control?", "y"),
        ("Is that the key of gpu?", "y"),
        ("SSH password", PASSWORD),
        ("sudo password", PASSWORD),
    )
    [advice] = re.findall(r"SSH and sudo work on every host. Next: (.*-K)", shown)

    refused = converse(terminal, advice, ("sudo password", PASSWORD), ("Go ahead?", "n"))
    assert "stopped at your word" in refused
    lab.on("control", "test ! -e /etc/munge")
    shown += converse(terminal, advice, ("sudo password", PASSWORD), ("Go ahead?", "y"))
    assert "a job with gpu:rtx3090:1 opens its own and no other" in shown
    assert PASSWORD not in shown
    assert "RTX 3090" in converse(terminal, "labslurm ssh -- srun --gres=gpu:rtx3090:1 nvidia-smi -L")
    desk.assert_no_warnings(shown)
    assert "ansible-core==2.19." in desk.run("pipx runpip labslurm freeze")


@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("refr", "refresh-gres"),
        ("group add-m", "group add-member"),
        ("install --accept", "install --accept-fewer-gpus"),
        ("plan -i hos", "plan -i hosts.ini"),
    ],
)
def test_completion_in_bash(desk, typed, completed):
    if not desk.run("ls .bash_completions 2>/dev/null", status=None):
        assert "completion installed" in converse(desk.terminal(), "labslurm --install-completion")
    terminal = desk.terminal()
    terminal.send(f"labslurm {typed}\t")
    terminal.expect_exact(f"labslurm {completed}", timeout=60)
