from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.errors import InputError
from labslurm.inventory.load import load_spec

PLAIN = "[controller]\nhead\n[compute]\nn[1:2]\n"
PLAIN_YAML = "controller:\n  hosts:\n    head:\ncompute:\n  hosts:\n    n[1:2]:\n"


def names(hosts):
    return [host.name for host in hosts]


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN_YAML,
        '{"controller": {"hosts": {"head": null}}, "compute": {"hosts": {"n1": {}, "n2": {}}}}',
        "---\nall:\n  children:\n    slurm_controller: {hosts: head}\n    slurm_workers: {hosts: {n1, n2}}\n",
        "[all]\nn1\nn2\nhead\nk\n[slurm-master]\nhead\n[slurm-node]\nn1\nn2\n[kube-node]\nk\n[slurm-login]\n",
        "[controllers]\nk\n[slurmservers]\nhead\n[slurmexechosts:children]\na\n[a:children]\nb\n[b]\nn[1:2]\n",
        "[manager]\nhead\n[compute]\nn[1:2]\n[workers]\nn2\nk\n[nodes]\nhead\nn[1:2]\n",
        "[control]\nhead\n[slurm_worker]\nn[1:2]\n",
        "[manager]\nhead\n[control]\nk\n[nodes]\nn[1:2]\n[slurm_worker]\nk\n",
        PLAIN_YAML + "  vars: {rack: , ports: 1,2}\nrack1:\n",
        "[headnode]\nhead\n[nodes]\nn[1:2]\n",
        "[controller]\nhead\n[slurm_master]\nhead\n[compute]\n[slurm_node]\nn[1:2]\n",
        "[CONTROLLER]\nhead\n[Compute:Children]\nGPU ; all of them\n[GPU]\nn[1:2]\n",
        "; ours\n[controller] ; one\nhead ; Bob's\n[ compute ]\n\tn[1:2] rack = 4 # two\n[compute:vars]\na = b\n",
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        f"\ufeff{PLAIN}".encode("utf-16-be"),
        PLAIN_YAML.replace("\n", "\r\n").encode("utf-16"),
        "# 计算节点\u2028x\n" + PLAIN,
    ],
    ids=lambda _: "",
)
def test_inventories_work_as_they_are(load, text, capfd):
    inventory = load(text).inventory
    assert list(inventory.hosts) == ["head", "n1", "n2"]
    assert (inventory.controller.name, names(inventory.compute)) == ("head", ["n1", "n2"])
    assert names(inventory.login) == ["head"]
    assert capfd.readouterr() == ("", "")


def test_roles_partitions_and_other_hosts(load):
    inventory = load(
        "[Slurm-Node]\nz\nhead\ng[009:010]\n[slurm_control]\nhead\n[slurm_headnode]\ndoor\n[web]\nwww\n"
        "[partition_big]\ng010\n[Partition-all:children]\nSlurm-Node\n[partition_none]\n"
    ).inventory
    assert list(inventory.hosts) == ["head", "z", "g009", "g010", "door"]
    assert names(inventory.compute) == ["head", "z", "g009", "g010"]
    assert names(inventory.login) == ["door"]
    assert set(inventory.hosts["g010"].partitions) == {"all", "big"}
    assert (inventory.compute_group, inventory.others) == ("Slurm-Node", {"www"})


def test_slurm_names(load):
    hosts = load("[controller]\nlocalhost\n[compute]\nn1.lab.example\n192.0.2.5\n2001:db8::5\n").inventory.hosts
    assert [host.slurm_name for host in hosts.values()] == [None, "n1", None, None]


def test_the_config_names_the_groups(load, tmp_path):
    spec = load(PLAIN + "[Boss]\nb\n[workers]\nw\n", {"labslurm.yml": "groups: {controller: boss, compute: workers}"})
    assert list(spec.inventory.hosts) == ["b", "w"]
    assert spec.config_path == tmp_path / "labslurm.yml"


def test_text_stands_in_for_the_file_and_nothing_is_written(load, tmp_path):
    spec = load(PLAIN, text=PLAIN + "n3\n")
    assert "n3" in spec.inventory.hosts
    assert spec.config_path is None
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("hosts", PLAIN)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "has no controller group"),
        ("[controler]\nhead\n[compute]\nn1\n", "did you mean controler"),
        ("[controller]\nhead\n[workers]\nn1\n", "groups: {compute: NAME}"),
        ("[controller]\nhead\n[compute]\n[nodes]\nk\n", "has no hosts"),
        (PLAIN + "[slurm_node]\nn1\n", "could be compute or slurm_node"),
        (PLAIN + "[controller]\nspare\n", "line 6: the controller group, controller, has 2 hosts (head, spare)"),
        (PLAIN + "N1.lab.example\n", "line 5: N1.lab.example and n1 (line 4) would both be N1"),
        (PLAIN + "n3 ansible_host=n1 ansible_port=22\n", "are both n1 port 22"),
        (PLAIN + "[all:vars]\nansible_connection=local\n", "are both this machine"),
        (PLAIN + "nœud\n", "line 5: Slurm cannot take"),
        (PLAIN + "n3,n4\n", "Slurm cannot take"),
        (PLAIN + "192.0.2.300\n", "neither an address nor a name"),
        (PLAIN + "ALL\n", "reserves"),
        (PLAIN + "[partition_a]\nhead\n", "head is in partition_a but is not a compute host"),
        (PLAIN + "[partition_default]\nn1\n", "reserves"),
        (PLAIN + "g[1-4]\n", "line 5: has a range in Slurm's notation"),
        (PLAIN + "g[4:1]\n", "backwards"),
        (PLAIN + "g[01:100]\n", "padded"),
        (PLAIN + "g[0:999999999]\n", "more than 10,000"),
        (PLAIN + "g[0:999]x[0:999]\n", "more than 10,000"),
        (PLAIN + "[login\n", "line 5: has brackets"),
        (PLAIN + "[a b]\n", "no spaces"),
        (PLAIN + "[a:var]\n", "line 5: is not a section"),
        (PLAIN + "[compute:children]\ngpu\n", "line 6: Section [compute:children] includes undefined group 'gpu'"),
        (PLAIN + "[a:children]\nb\n[b:children]\na\n", "recursive"),
        (PLAIN + "n3 ansible_password=my hunter2\n", "line 5: has a word after the host"),
        (PLAIN + "n3 ansible_password='hunter2\n", "line 5: has a quote"),
        (PLAIN + "ansible_password=hunter2\n", "line 5: has a variable where a host should be"),
        (PLAIN + "[all:vars]\nansible_password hunter2\n", "line 6"),
        (PLAIN_YAML + "    n3: hunter2\n", "line 7: has a host whose variables"),
        (PLAIN_YAML + "    n3: {ansible_password: *hunter2}\n", "line 7"),
        (PLAIN_YAML + "    n3: {ansible_password: !hunter2 }\n", "line 7"),
        (PLAIN_YAML + "  n3:\n", "line 7: the group compute has a key other than hosts"),
        (PLAIN_YAML + "  n3: {ansible_password: hunter2}\n", "line 7: the group compute has a key"),
        (PLAIN_YAML + "n3:\n", "line 7: n3 is named like a host"),
        (PLAIN_YAML + "      n3:\n", "line 7: n3 looks like a host"),
        (PLAIN_YAML + "  vars:\n    big: {ansible_host: 192.0.2.1}\n", "line 8: big looks like a host"),
        (PLAIN_YAML + "login: {hosts: n1,n2}\n", "line 7: inside { }, a comma ends the value of `hosts`"),
        (PLAIN_YAML + "    n3: {ansible_password: a,hunter2}\n", "line 7: inside { }"),
        (PLAIN_YAML + "    007:\n", "in quotes"),
        (PLAIN_YAML + "  hosts:\n    n3:\n", "line 7: `hosts` is given twice"),
        (PLAIN_YAML + "login:\n  hosts: [a]\n", "line 7"),
        (PLAIN_YAML + "login: &a\n  children: {x: *a}\n", "too many values"),
        ("plugin: constructed\n", "inventory plugin"),
        ("#!/bin/sh\n", "script"),
        (f"```yaml\n{PLAIN_YAML}```\n", "code fence"),
    ],
    ids=lambda text: text[-24:],
)
def test_a_fault_names_the_file_and_the_cause_but_no_secret(refusal, tmp_path, text, words):
    message = refusal(text)
    assert message.startswith(str(tmp_path / "hosts"))
    assert words in message
    assert "hunter2" not in message


def test_missing_and_misnamed_files(refusal, tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        load_spec(tmp_path / "hosts.ini")
    with pytest.raises(InputError, match="is a folder"):
        load_spec(tmp_path)
    assert "other.yml: the config file does not exist" in refusal(PLAIN, config=tmp_path / "other.yml")
    assert "Rename it to labslurm.yml" in refusal(PLAIN, {"labslurm.yaml": ""})
    assert "has no group gpus" in refusal(PLAIN, {"labslurm.yml": "groups: {login: gpus}"})


@given(st.sampled_from([PLAIN, PLAIN_YAML]), st.integers(0, 50), st.text("n1 :=[]{}'\"#;\n\\&*!é-", max_size=5))
def test_a_damaged_inventory_is_read_or_refused(text, at, damage):
    with suppress(InputError):
        load_spec(Path("/nonexistent/hosts"), text=text[:at] + damage + text[at:])
