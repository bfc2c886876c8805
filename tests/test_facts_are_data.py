"""What a host says of itself is never evaluated, and never written as syntax."""

import io
import json
import re
from dataclasses import replace
from xml.sax.saxutils import escape

import pytest
from rich.table import Table
from rich.text import Text

from labslurm.catalog.paths import Layout
from labslurm.checks.hosts import check_systems
from labslurm.cli.output import DataConsole
from labslurm.cluster.build import build_cluster
from labslurm.cluster.model import Controller
from labslurm.cluster.record import HostRecord, Record
from labslurm.config.model import Config
from labslurm.errors import InputError
from labslurm.facts.accounts import parse_ids
from labslurm.facts.gpus import SmiOutput, read_gpus
from labslurm.facts.slurm import parse_jobs, parse_nodes
from labslurm.inventory.model import Connection, Host
from labslurm.plan.options import ChangeOptions
from labslurm.plan.situation import Situation
from labslurm.plan.wanted import want
from labslurm.render.accepted_gpus import accepted_gpus
from labslurm.render.hosts_file import host_entries
from labslurm.render.slurm import render_config

ODD = {
    "jinja": "x{{ 7*7 }}{% raw %}",
    "quotes": "x\"y'z $(id) `id` #",
    "line break": "x\nProlog=/tmp/y",
    "markup": "x[bold red]y[/nothing] :smile:",
    "escape": "x\x1b[2J\x1b]0;title\x07\x9b1m\r\u202e",
}
each_odd_text = pytest.mark.parametrize("odd", ODD.values(), ids=ODD)


@each_odd_text
def test_a_cards_name(made, odd):
    # XML cannot carry the control characters, but a record can.
    name = escape(re.sub("[\x00-\x08\x0b-\x1f]", "", odd))
    xml = (
        '<nvidia_smi_log><attached_gpus>1</attached_gpus><gpu id="0000:01:00.0"><uuid>GPU-1</uuid>'
        f"<minor_number>0</minor_number><product_name>{name}</product_name></gpu></nvidia_smi_log>"
    )
    [card] = read_gpus(SmiOutput(0, xml), []).cards
    assert card.name.isprintable()
    cluster = made.cluster([made.member("n1", cards=[odd])])
    files = render_config(cluster, Layout())
    line = r"^NodeName=n1 Name=gpu Type=([a-z0-9_]+) File=/dev/nvidia0 Flags=nvidia_gpu_env$"
    [gpu_type] = re.findall(line, files["gres.conf"], re.M)
    assert "49" not in gpu_type
    assert f" Gres=gpu:{gpu_type}:1\n" in files["slurm.conf"]
    assert "Prolog=" not in "".join(files.values())
    assert json.loads(accepted_gpus(cluster.nodes[0]))[0]["name"] == odd


@each_odd_text
def test_a_name_that_slurm_conf_would_hold_is_refused(made, odd):
    with pytest.raises(InputError, match="cannot be a host's name"):
        build_cluster(Config(), Controller("head", "192.0.2.1", odd), [made.member("n1")])
    with pytest.raises(InputError, match="cannot be a host's name"):
        made.cluster([made.member(odd)])


@each_odd_text
def test_a_login_host_that_names_itself_is_refused(bare_host, odd):
    hosts = {odd: Host("192.0.2.5", Connection("192.0.2.5"), is_login=True)}
    situation = Situation(Config(), Record(cluster_id="x"), hosts, {odd: bare_host(hostname=odd)})
    [finding] = [finding for finding in want(situation, ChangeOptions()).findings if finding.id == "unusable-name"]
    assert (finding.hosts, finding.severity) == (("192.0.2.5",), "fault")


@each_odd_text
def test_a_hosts_own_names_stay_out_of_etc_hosts(odd):
    host = HostRecord(inventory_name="n1", address="192.0.2.5", hostname=odd, fqdn=f"{odd}.lab")
    assert host_entries({"n1": host}) == {"192.0.2.5": ["n1"]}


@each_odd_text
def test_the_terminal_gets_text_as_text(bare_host, odd):
    [finding] = check_systems({"n1": replace(bare_host(), distribution="other", distribution_title=odd)})
    table = Table(box=None, show_header=False)
    table.add_row(odd, Text(odd))
    for shown in (str(finding), table):
        console = DataConsole(file=io.StringIO(), force_terminal=True, width=200)
        console.print(shown)
        printed = console.file.getvalue()
        assert printed.replace("\n", "").isprintable()
        assert all(word in printed for word in re.findall("[!-~]+", odd))


def test_our_own_colours_and_bytes_that_are_not_utf8():
    console = DataConsole(file=io.StringIO(), force_terminal=True, color_system="standard", no_color=False)
    console.print("caf\udce9", style="red")
    assert console.file.getvalue() == "\x1b[31mcaf?\x1b[0m\n"


def test_a_nodes_free_text_makes_no_node_and_no_reason():
    nodes = parse_nodes(
        "NodeName=a CPUTot=2\n   State=IDLE\n   Comment=x\nNodeName=b CPUTot=x\n   Reason=labslurm: behind\n\n"
        "NodeName=b CPUTot=4\n   State=IDLE+DRAIN\n   Reason=fan [ada@2026-01-01T00:00:09]\n          NodeName=a\n\n"
    )
    assert [(node.name, node.cpus, node.reason) for node in nodes.values()] == [("a", 2, ""), ("b", 4, "fan")]


@pytest.mark.parametrize("asked", ["n[0-99999999]", "n[1"])
def test_a_users_host_list_stops_no_command(asked):
    [job] = parse_jobs(f"7|ada|PENDING|main||{asked}|1:00|N/A|N/A|N/A|N/A|\n", f"7|{asked}\n")
    assert (job.id, job.named_nodes) == ("7", ())


def test_an_endless_uid_is_no_account():
    assert parse_ids(f"a:x:{'9' * 5000}:1::/:\nb:x:7:1::/:") == {"b": 7}
