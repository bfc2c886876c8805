"""labslurm, installed from git into a venv that is not activated, meets every obstacle. The tests run in order."""

import hashlib
import io
import os
import signal
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from lab import wait_until

CHECKOUT = Path(__file__).parents[2]
# It looks for MySQL's library as Slurm's does.
CONFIGURE = """set -e
config=${HAVEMYSQLCONFIG:-$(command -v mysql_config || command -v mariadb_config)}
gcc mysql.c $($config --include) $($config --libs_r)
printf '#define HAVE_%s 1\\n' HWLOC JSON YAML >config.h
"""
PASSWORD = "p w{{ 7*7 }}$#'x"


@pytest.fixture(scope="module", autouse=True)
def installed_elsewhere(lab, tmp_path_factory):
    venv = tmp_path_factory.mktemp("elsewhere")
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    pip = [venv / "bin/pip", "install", "--quiet", "--constraint", CHECKOUT / "constraints.txt"]
    subprocess.run([*pip, f"git+file://{CHECKOUT}"], check=True)
    lab.program = venv / "bin/labslurm"
    lab.variables |= {"PATH": "/usr/bin:/bin:/usr/sbin:/sbin", "PYTHONPATH": ""}


def refused(lab, *arguments, status=1):
    error = lab.labslurm("install", *arguments, status=status).partition("Error: ")[2]
    assert 0 < len(error.splitlines()) < 25, error
    return error


def untouched(lab):
    return all(lab.on(host, "sudo ls /var/lib/labslurm; true").count("No such") for host in ("control", "gpu"))


def test_a_missing_inventory(lab):
    assert "nowhere.ini" in refused(lab, "--inventory", "nowhere.ini", status=2)


def test_the_preflight_reports_every_blocker_at_once(lab):
    lab.sandbox("stop", "cpu")
    lab.on("gpu", "sudo touch /usr/local/sbin/slurmd")
    lab.on("control", "sudo sed -i.whole s/^ID=debian/ID=rocky/ /usr/lib/os-release")
    lab.on("control", "sudo mount -t tmpfs -o size=10M none /opt")
    error = refused(lab)
    for cause in ("cpu: it is unreachable", "gpu: it has a Slurm that", "is not supported", "control: too little disk"):
        assert cause in error
    assert untouched(lab)
    lab.sandbox("start", "cpu")
    lab.on("gpu", "sudo rm /usr/local/sbin/slurmd")
    lab.on("control", "sudo mv /usr/lib/os-release.whole /usr/lib/os-release; sudo umount /opt")


def test_a_changed_host_key(lab):
    known, hosts = lab.folder / "known_hosts", lab.hosts()
    whole = known.read_text()
    lines = whole.splitlines()
    own, another = (next(line for line in lines if hosts[name]["address"] in line) for name in ("gpu", "cpu"))
    known.write_text(whole.replace(own.split()[2], another.split()[2]))
    error = refused(lab)
    known.write_text(whole)
    assert "gpu: its SSH host key has changed" in error
    assert "ssh-keygen" in error


def test_a_firewall_that_we_do_not_manage_is_named(lab):
    lab.on(
        "gpu",
        "sudo apt-get -qq update && sudo apt-get -qq install --no-install-recommends nftables ufw systemd-timesyncd",
    )
    lab.on("gpu", "sudo systemctl disable --now systemd-timesyncd")
    chain = "add table inet own; add chain inet own in { type filter hook input priority 0; }"
    lab.on("gpu", f"sudo nft '{chain}; add rule inet own in tcp dport 6818 drop'")
    assert "gpu: a firewall" in refused(lab)
    lab.on("gpu", "sudo nft delete table inet own")


def test_an_account_with_other_ids_needs_renumber(lab):
    lab.on("gpu", "sudo useradd --system --uid 991 monitor")
    lab.on("control", "sudo useradd --system --uid 700 --user-group slurm")
    lab.on("cpu", "sudo useradd --system --uid 701 --user-group slurm; sudo install -d -o slurm /var/log/slurm/old")
    assert "--renumber" in refused(lab, "--yes")
    assert untouched(lab)


def test_a_wrong_digest(lab):
    (lab.folder / "slurm.tar.gz").write_bytes(b"not what was promised")
    lab.configure(slurm={"source": {"path": "slurm.tar.gz", "sha256": "ab" * 32}})
    assert "wrong digest" in refused(lab, "--renumber", status=2)
    assert untouched(lab)


def use_source(lab, makefile):
    """A stand-in for a source archive that someone has damaged."""
    files = {
        "META": "Version: 22.05.8\n",
        "configure": CONFIGURE,
        "mysql.c": "#include <mysql.h>\nint main(void) { return !mysql_init(0); }\n",
        "Makefile": makefile,
        "broken.c": "int main(void) { return undeclared; }\n",
        "src/plugins/mpi/pmix/mpi_pmix.c": "",
        "contribs/pam_slurm_adopt/Makefile": "install:\n",
    }
    path = lab.folder / "slurm.tar.gz"
    with tarfile.open(path, "w:gz") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(f"slurm/{name}")
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    lab.configure(slurm={"source": {"path": path.name, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}})


def test_a_failed_compile_that_was_configured_beside_mysqls_headers(lab):
    package = "Package: libmysqlclient-dev\nVersion: 8.0.43\nArchitecture: all\nMaintainer: -\nDescription: -\n"
    for host in lab.hosts():
        lab.on(host, "install -D -m 644 /dev/stdin mysql/DEBIAN/control", typed=package)
        lab.on(host, "install -D /bin/false mysql/usr/bin/mysql_config; dpkg-deb -b mysql && sudo dpkg -i mysql.deb")
    use_source(lab, "all:\n\tgcc broken.c\n")
    error = refused(lab, "--renumber")
    assert "'undeclared' undeclared" in error.replace("\u2018", "'").replace("\u2019", "'")
    assert "compiling failed" in error
    assert "Full log:" in error


def test_a_build_without_a_required_plugin(lab):
    use_source(lab, "all:\ninstall:\n\tmkdir -p $(DESTDIR)$(PREFIX)\n")
    assert "lacks lib/slurm/auth_munge.so" in refused(lab)


def test_ctrl_c_stops_the_compile_which_runs_unprivileged(lab):
    use_source(lab, "all:\n\tsleep 987\n")
    process = lab.spawn("install")
    compiler = "ps -eo uid=,args= | grep 'slee[p] 987' || true"
    running = wait_until(lambda: "".join(lab.on(host, compiler) for host in lab.hosts()))
    assert int(running.split()[0]) > 1000
    assert "being changed by" in refused(lab)
    os.killpg(process.pid, signal.SIGINT)
    output = process.communicate(timeout=60)[0]
    assert (process.returncode, "Traceback" in output) == (130, False), output
    assert [lab.on(host, compiler) for host in lab.hosts()] == ["", "", ""]


def test_once_mended_the_same_command_succeeds(lab):
    lab.configure()
    for host in ("control", "gpu", "cpu"):
        lab.on(host, "sudo ip link add docker0 type bridge && sudo ip address add 172.17.0.1/16 dev docker0")
    lab.on("gpu", "sudo sed -i s/^IPV6=yes/IPV6=no/ /etc/default/ufw; sudo ufw logging off")
    lab.on("gpu", "sudo ufw allow 22/tcp && sudo ufw --force enable")
    lab.on("cpu", "sudo hostname another-name; sed -i '1i echo Welcome; printf unfinished' .bashrc")
    lab.on("cpu", "sudo chpasswd", typed=f"admin:{PASSWORD}\n")
    lab.on("cpu", "sudo sh -c 'echo \"admin ALL=(ALL) PASSWD: ALL\" > /etc/sudoers.d/zz'")
    assert "cpu: sudo needs a password" in refused(lab)
    assert "cpu: sudo refused the password" in lab.labslurm("install", "-K", typed="wrong\n", status=1)

    output = lab.labslurm("install", "-K", "-v", typed=f"{PASSWORD}\n")
    assert "munge gets the ids" in output
    assert "passed     cpu,gpu: srun from control" in output
    assert PASSWORD not in output
    assert "172.17" not in lab.on("control", "cat /etc/hosts /etc/slurm/slurm.conf")
    assert len({lab.on(host, "id munge; id slurm").rpartition("unfinished")[2] for host in lab.hosts()}) == 1
    assert lab.on("gpu", "id -u monitor") == "991"
    assert lab.on("cpu", "stat -c %U /var/log/slurm/old").endswith("slurm")
    assert lab.on("gpu", "systemctl is-enabled systemd-timesyncd") == "enabled"
    assert "6818" in lab.on("gpu", "sudo ufw status")
    assert "No changes" in lab.labslurm("install", "-K", typed=f"{PASSWORD}\n")
