import runpy
from types import SimpleNamespace

import pytest

from labslurm.catalog.bundle import ONHOST
from labslurm.cluster.record import HostRecord, Record
from labslurm.config.model import Config
from labslurm.facts.accounts import Accounts
from labslurm.features.storage import exports, shared
from labslurm.features.storage.required import DROP_IN, REQUIRED, required_task
from labslurm.features.storage.seen import Seen

HOME, SOURCE = {"path": "/home"}, "192.0.2.1:/home"
LOGIN, JOB = {"text": "tmux", "in_job": False}, {"text": "python", "in_job": True}


def record(*folders):
    hosts = {
        name: HostRecord(inventory_name=name, hostname=name, address=f"192.0.2.{number}", is_controller=number == 1)
        for number, name in enumerate(("head", "a", "b"), 1)
    }
    return Record(cluster_id="x", hosts=hosts, config=Config.model_validate({"storage": {"shared": folders}}))


def seen(**home):
    return Seen.model_validate({"folders": {"/home": home}})


def test_a_server_does_not_mount_its_own_folder():
    cluster = record(HOME, {"path": "/data", "from": "b:/data"})
    assert shared.sources(cluster, "head") == {"/data": "b:/data"}
    assert shared.sources(cluster, "a") == {"/home": SOURCE, "/data": "b:/data"}
    assert shared.sources(cluster, "b") == {"/home": SOURCE}


@pytest.mark.parametrize(
    ("home", "findings", "work", "drains"),
    [
        ({}, [], True, False),
        ({"has_files": True}, ["files-hidden"], True, True),
        ({"users": [JOB]}, [], True, True),
        ({"users": [LOGIN]}, ["folder-in-use"], True, True),
        ({"plain": False}, ["not-a-folder"], True, False),
        ({"has_files": True, "local_taken": True}, ["local-taken", "files-hidden"], True, True),
        ({"fstab": "head:/home"}, ["not-mounted"], True, False),
        ({"mounted": "nas:/home"}, ["mounted-otherwise"], False, False),
        ({"mounted": "head:/home/", "users": [LOGIN]}, [], False, False),
        ({"mounted": SOURCE, "ours": SOURCE, "users": [LOGIN]}, [], False, False),
        ({"mounted": SOURCE, "ours": SOURCE, "answers": False}, ["server-silent"], False, False),
        ({"mounted": "old:/home", "ours": "old:/home", "users": [LOGIN]}, ["folder-in-use"], True, True),
        ({"ours": SOURCE, "has_files": True}, [], True, True),
    ],
)
def test_what_a_client_s_folder_leads_to(home, findings, work, drains):
    assert [finding.id for finding in shared.check_folders(record(HOME), "a", seen(**home))] == findings
    task = shared.mounts_task(record(HOME), "a", seen(**home))
    assert (bool(task.fault), task.needs_empty_node) == (work, drains)


def test_an_export_is_made_before_it_is_mounted_and_withdrawn_after_it_is_unmounted():
    before, after = exports.tasks(record(HOME), "head", Seen(exported=("/old",), ours_exported=("/old",)), {})
    assert (before.stage, before.variables["shared_exports_folders"]) == ("configure", ["/home", "/old"])
    assert (after.stage, after.variables["shared_exports_folders"]) == ("started", ["/home"])
    assert [word.partition("(")[0] for word in after.files[exports.EXPORTS].split() if "(" in word] == [
        "192.0.2.2",
        "192.0.2.3",
    ]


@pytest.mark.parametrize(
    ("a", "b", "refused"),
    [
        ({"ann": 1000, "sshd": 100}, {"ann": 1000, "bob": 1001, "sshd": 101}, False),
        ({"ann": 1000, "alias": 1000}, {"ann": 1000, "alias": 1000}, False),
        ({"ann": 1000}, {"ann": 1001}, True),
        ({"ann": 1000}, {"bob": 1000}, True),
    ],
)
def test_nothing_is_mounted_while_uids_clash(bare_host, a, b, refused):
    facts = {"a": bare_host(accounts=Accounts(a, {})), "b": bare_host(accounts=Accounts(b, {}))}
    assert any(shared.check_ids(facts, dict.fromkeys(facts, SimpleNamespace(ssh_account="root")))) == refused


def test_a_local_partition_does_not_pass_for_the_share_above_it():
    files = required_task("a", ["/home"], ["/scratch"], ["/scratch"]).files
    assert files[REQUIRED] == "/home\n/scratch\n"
    assert "--types nfs,nfs4 --mountpoint /home" in files[DROP_IN]
    assert required_task("a", [], [], []).undoes


def test_where_the_keys_of_a_hidden_home_are():
    script = runpy.run_path(str(ONHOST / "shared_folders.py"))
    files = [".ssh/authorized_keys", "%h/keys", "/etc/keys/%u", "none"]
    assert script["local_key_files"](files, "/home/lab/ann", "/home") == [
        "/home.local/lab/ann/.ssh/authorized_keys",
        "/home.local/lab/ann/keys",
    ]
