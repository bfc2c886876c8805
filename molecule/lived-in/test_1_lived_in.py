"""A cluster on servers that have been in use for years. The tests run in order, and leave it with two nodes."""

import shlex

import pytest
from lab import wait_until

from labslurm.features.software.verify import IN_A_NEW_FOLDER

THEIRS = {
    "control": "libmysqlclient-dev mysql-server-8.0 mysql-server-core-8.0 mysql-client-core-8.0 systemd-timesyncd",
    "gpu0": "libmysqlclient-dev lmod systemd-timesyncd",
}
SCOPE = f"docker-{'0123456789abcdef' * 4}.scope"


def their_things(lab):
    """Packages, processes and settings that were there before us."""
    line = "systemctl show -p MainPID mysql; readlink -f /etc/mysql/my.cnf; dpkg-query --list"
    return {host: lab.as_root(host, f"{line} {packages} | grep -v '^[|+]'") for host, packages in THEIRS.items()}


@pytest.fixture(scope="module")
def before(lab):
    return their_things(lab)


@pytest.fixture
def container(lab):
    """As `docker run --gpus` makes one: systemd limits its devices, and does not know of the card in its /dev."""
    inside = "mount -t tmpfs tmpfs /dev && mknod /dev/nvidia0 c 195 0 && exec sleep infinity"
    scope = f"systemd-run --scope --unit={SCOPE} -p DevicePolicy=strict -p 'DeviceAllow=char-* m'"
    lab.as_root("gpu0", f"{scope} -p 'DeviceAllow=/dev/null rw' unshare --mount sh -c '{inside}' >/dev/null 2>&1 &")
    wait_until(lambda: lab.on("gpu0", "pgrep -fx 'sleep infinity'", status=None))
    yield
    lab.as_root("gpu0", f"systemctl stop {SCOPE}")


def test_a_sudo_that_speaks_korean_is_understood(lab):
    assert "암호" in lab.on("gpu1", "sudo -n true", status=1)
    text = lab.inventory.read_text().replace("ansible_become_password=", "#")
    (lab.folder / "other.ini").write_text(f"{text}\n[compute]\ngpu1 ansible_host={lab.hosts()['gpu1']['address']}\n")
    assert "gpu1: sudo needs a password" in lab.labslurm("plan", "--inventory", "other.ini", status=1)


def test_install_waits_for_an_upgrade_and_goes_on_past_a_broken_package(lab, before):
    lab.as_root("gpu0", "systemd-run --unit=upgrading unattended-upgr 3000")
    install = lab.spawn("install", "--inventory", "hosts.ini")
    began = "test -e /var/lib/labslurm/stamps/packages && id slurm || true"
    wait_until(lambda: install.poll() is not None or "uid=" in lab.as_root("gpu0", began), seconds=900, pause=2)
    wait_until(lambda: install.poll() is not None or "munge" in lab.on("control", "ls /usr/bin"), seconds=600, pause=2)
    lab.as_root("gpu0", "systemctl stop upgrading")
    output = install.communicate(timeout=1200)[0]
    assert install.returncode == 0, output
    assert "half-configured" in lab.on("gpu0", "dpkg-query --show -f '${Status}' nvidia-dkms-535")
    assert their_things(lab) == before


def test_a_second_run_changes_nothing(lab):
    assert "No changes" in lab.labslurm("install", "--inventory", "hosts.ini")


def test_the_node_joins_once_the_student_has_finished(lab):
    assert lab.node("gpu0") == "drained labslurm: GPUs in use outside Slurm by student"
    assert lab.on("gpu0", "systemctl is-active student-training") == "active"
    assert "student" in lab.labslurm("doctor", status=None)
    lab.as_root("gpu0", "systemctl disable --now student-training")
    lab.labslurm("resume", "gpu0")
    assert lab.node("gpu0") == "idle none"


def test_accounting_works_beside_mysql(lab, tmp_path):
    job = lab.submit("--mem=100M", "true")
    wait_until(lambda: "COMPLETED" in lab.on("control", f"sacct -nX -j {job} -o state"))
    (tmp_path / "passphrase").write_text("a long enough passphrase")
    lab.labslurm("backup", "--out", tmp_path, "--passphrase-file", tmp_path / "passphrase")


def test_a_conflict_that_remains_is_named_before_any_change(lab):
    lab.configure(software={"packages": ["chrony"]})
    output = lab.labslurm("install", status=1)
    lab.configure()
    assert "control,gpu0: apt would have to remove systemd-timesyncd" in output
    assert "nothing was changed" in output


def test_a_container_with_a_gpu_stops_only_what_would_reload_systemd_under_it(lab, container):
    for command in (("install", "--full"), ("uninstall",)):
        output = lab.labslurm(*command, status=1)
        assert "gpu0: a running container would lose its GPUs" in output
        assert "docker 0123456789ab" in output
    reloads = "journalctl -q _PID=1 -o cat | grep -cx Reloading."
    so_far = lab.as_root("gpu0", reloads)
    lab.labslurm("add-node", "gpu1", "--address", lab.hosts()["gpu1"]["address"])
    assert lab.as_root("gpu0", reloads) == so_far != "0"
    assert lab.node("gpu1") == "idle none"


def test_refresh_gres(lab):
    lab.sandbox("gpus", "gpu1", "rtx3090", "rtx4090")
    lab.labslurm("refresh-gres", "--yes")
    assert lab.open_cards("--gres=gpu:rtx4090:1") == ["/dev/nvidia1"]


def test_modules_load_with_lmod_on_one_node_and_without_on_the_other(lab, before):
    lab.configure(software={"modules": True})
    lab.labslurm("install")
    for node in ("gpu0", "gpu1"):
        lab.as_root(node, r"printf '#%%Module\nsetenv TOOL new\n' >/opt/modulefiles/tool")
    job = shlex.quote('. /usr/share/modules/init/sh; module load tool; echo "$SLURMD_NODENAME $TOOL"')
    output = lab.on("control", f"bash -lc {shlex.quote(f'srun -N2 --mem=200M bash -c {job}')}")
    assert sorted(line for line in output.splitlines() if line.startswith("gpu")) == ["gpu0 new", "gpu1 new"]
    assert lab.on("gpu0", "bash -lc 'module load old-tool tool; echo $OLD_TOOL $TOOL'") == "1 new"
    assert their_things(lab) == before


def test_a_test_job_can_run_a_program_although_tmp_is_noexec(lab):
    job = shlex.quote(f"{IN_A_NEW_FOLDER} cp /bin/echo .; ./echo ran")
    assert lab.on("control", f"srun --mem=100M sh -c {job}") == "ran"


def test_the_cluster_is_well_after_every_host_reboots(lab):
    lab.sandbox("reboot")
    assert "manage_etc_hosts" in lab.on("control", "cat /etc/hosts")
    for host in ("control", "gpu0", "gpu1"):
        assert lab.as_root(host, "systemctl is-system-running --wait || systemctl --failed") == "running"
    wait_until(lambda: lab.on("control", "srun -I5 -N2 --mem=100M true && echo ran", status=None) == "ran", 300)
    wait_until(lambda: set(lab.on("control", "sinfo -hN -o %T").split()) == {"idle"})
    assert lab.on("control", "getent ahostsv4 control").split()[0] == lab.hosts()["control"]["address"]
    assert "lab" in lab.on("gpu0", "sacctmgr -n show cluster format=cluster")
    assert "No changes" in lab.labslurm("install")
    lab.labslurm("verify")
    lab.labslurm("doctor")
