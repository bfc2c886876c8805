import re
import socket
import ssl
import threading
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.features.directory import certificates
from labslurm.onhost import directory_metrics, host_metrics, slurm_metrics
from labslurm.onhost.metrics_room import LEAST_FREE_BYTES, Room
from labslurm.onhost.textfile import Gauge, as_text


def row(state="idle", user="Unknown", reason="none", cpus="0/8/0/8", used="gpu:t4:0(IDX:N/A)", partition="main"):
    return f"a|{partition}|{state}|{cpus}|gpu:t4:2(S:0)|{used}|{user}|{reason}|\n"


@pytest.mark.parametrize(
    ("line", "state", "verdict"),
    [
        (row(), "idle", None),
        (row("mixed", cpus="2/6/0/8"), "busy", None),
        (row("idle+drain", "root(0)", "new fans"), "drained", "node_excused"),
        (row("mixed+drain", "root", "a|b", cpus="2/0/6/8"), "draining", "node_excused"),
        (row("down+drain+not_responding", "slurm", "fan failure : Not responding"), "down", "node_excused"),
        (row("idle+powered_down"), "asleep", "node_excused"),
        (row("allocated+not_responding+powering_up"), "waking", "node_excused"),
        (row("idle+drain", "root", "labslurm: powering off"), "drained", "node_excused"),
        (row("down+powered_down", "slurm", "ResumeTimeout reached"), "down", "node_down"),
        (row("down+not_responding", "slurm", "Not responding"), "down", "node_down"),
        (row("idle+not_responding"), "silent", "node_down"),
        (row("down+drain", "slurm", "Prolog error : Not responding"), "down", "node_down"),
        (row("down+drain", "slurm", "labslurm: GPU check: x : Not responding"), "down", "node_down"),
        (row("idle+drain", "slurm(990)", "Kill task failed"), "drained", "node_drained"),
        (row("idle+drain", "root", "labslurm: behind"), "drained", "node_drained"),
        (row("idle", "root", "left from a drain that has ended"), "idle", None),
    ],
)
def test_whose_fault_a_nodes_state_is(line, state, verdict):
    gauges = {it.name: it.labels for it in slurm_metrics.node_gauges(slurm_metrics.parse_nodes(line))}
    assert gauges["node_state"] == {"node": "a", "state": state}
    assert gauges.keys() & {"node_excused", "node_down", "node_drained"} == {verdict} - {None}


def test_a_node_in_two_partitions_counts_once():
    [node] = slurm_metrics.parse_nodes(row() + row(partition="big"))
    assert (node.partitions, node.gpus) == ({"main", "big"}, {"t4": 2})


@pytest.mark.parametrize(
    ("job", "is_wanted"),
    [
        ("PENDING|main||gres/gpu:1|N/A|Resources|", True),
        ("PENDING|big,main||gres:gpu:t4:1|N/A|Priority|", True),
        ("PENDING|main|a|N/A|gres/gpu|Priority|", True),
        ("PENDING|main||gres/gpu:2|N/A|Resources|", False),
        ("PENDING|main||gres/gpu:a100:1|N/A|Resources|", False),
        ("PENDING|main||gres/gpu:3090:1|N/A|Resources|", False),
        ("PENDING|big||gres/gpu:1|N/A|Resources|", False),
        ("PENDING|main|b|gres/gpu:1|N/A|Resources|", False),
        ("PENDING|main||gres/gpu:1|N/A|QOSMaxGRESPerUser|", False),
        ("PENDING|main||N/A|N/A|Resources|", False),
        ("RUNNING|main||gres/gpu:1|N/A|None|", False),
    ],
)
def test_a_free_card_that_a_waiting_job_could_use(job, is_wanted):
    nodes = slurm_metrics.parse_nodes(row("mixed", cpus="8/0/0/8", used="gpu:t4:1(IDX:0)"))
    wanted = [it for it in slurm_metrics.queue_gauges(job, nodes) if it.name == "gpus_free_and_wanted"]
    assert wanted == [Gauge("gpus_free_and_wanted", 1, {"node": "a"})] * is_wanted


@given(st.text())
def test_any_reason_stays_one_label(reason):
    text = as_text(slurm_metrics.node_gauges(slurm_metrics.parse_nodes(row("idle+drain", "slurm", reason))))
    text += as_text([Gauge("x", 1, {"reason": reason})])
    label = r'\w+="(?:[^"\\\n]|\\["\\])*"'
    assert all(re.fullmatch(rf"# TYPE \w+ gauge|\w+\{{{label}(,{label})*\}} \d+", it) for it in text.splitlines())


def test_only_enabled_daemons_are_missed():
    units = [("munge", "enabled", "active"), ("slurmd", "enabled", "activating"), ("slurmctld", "", "inactive")]
    shown = "\n".join(f"Id={name}.service\nUnitFileState={boot}\nActiveState={now}\n" for name, boot, now in units)
    assert [(it.labels["daemon"], it.value) for it in host_metrics.parse_daemons(shown)] == [
        ("munge", 1),
        ("slurmd", 0),
    ]


def test_on_a_full_disk_a_new_block_takes_the_place_of_the_oldest(tmp_path):
    def add(name):
        (tmp_path / name / "chunks").mkdir(parents=True)
        (tmp_path / name / "chunks/000001").write_bytes(bytes(100))

    def kept():
        return sorted(it.name[0] for it in tmp_path.iterdir())

    room = Room(tmp_path)
    for name in ("1" * 26, "2" * 26, "wal"):
        add(name)
    room.trim(0)
    assert kept() == ["1", "2", "w"]
    add("3" * 26)
    room.trim(0)
    assert kept() == ["2", "3", "w"]
    add("4" * 26)
    room.trim(LEAST_FREE_BYTES)
    assert kept() == ["2", "3", "4", "w"]


@pytest.mark.parametrize("scheme", ["ldaps", "ldap"])
def test_the_directorys_certificate_is_read_even_after_its_end(tmp_path, monkeypatch, scheme):
    ca_key, key = certificates.new_key(), certificates.new_key()
    (tmp_path / "own.pem").write_text(key + certificates.server_certificate(ca_key, key, "127.0.0.1", days=-1))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "own.pem")

    def serve():
        link = server.accept()[0]
        if scheme == "ldap" and b"1466.20037" in link.recv(99):
            link.sendall(b"yes")
        with context.wrap_socket(link, server_side=True) as secure:
            secure.sendall(secure.recv(99))

    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        up, down = (f"{scheme}://127.0.0.1:{it.getsockname()[1]}" for it in (server, deaf))
        conf = tmp_path / "sssd.conf"
        conf.write_text(f"# Written by labslurm\nldap_uri = {up}, {down}\nldap_id_use_start_tls = true\n")
        monkeypatch.setattr(directory_metrics, "SSSD_CONF", conf)
        monkeypatch.setattr(directory_metrics, "CERTIFICATES", ())
        threading.Thread(target=serve, daemon=True).start()
        first, second, end = directory_metrics.collect()
    assert [first, second] == [Gauge("directory_up", 1, {"server": up}), Gauge("directory_up", 0, {"server": down})]
    assert end.labels == {"certificate": up}
    assert conf.stat().st_mtime - end.value == pytest.approx(86400, abs=600)


def test_the_manual_names_every_metric():
    root = Path(__file__).parents[3]
    code = "".join(it.read_text() for it in (root / "src/labslurm/onhost").glob("*metrics*.py") if "gpu" not in it.name)
    page = (root / "docs/features/monitoring.md").read_text()
    assert [name for name in re.findall(r'Gauge\(\s*"(\w+)"', code) if f"`{name}`" not in page] == []
