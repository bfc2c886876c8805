import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from labslurm.cluster.record import HostRecord, Record
from labslurm.config.model import Config
from labslurm.config.mount_options import mount_options
from labslurm.features.storage import exports, shared
from labslurm.features.storage.nas_owners import compare_owners
from labslurm.features.storage.seen import Seen

DATA = {"path": "/data", "from": "nas:/data"}


def record(*folders, fast=(), **storage):
    hosts = {
        name: HostRecord(
            inventory_name=name,
            hostname=name,
            address=f"10.0.0.{number}",
            fast_address=f"10.0.1.{number}" if name in fast else None,
            is_controller=number == 1,
        )
        for number, name in enumerate(("head", "a", "b"), 1)
    }
    config = {"storage": {"shared": folders, **storage}, "fast_network": "10.0.1.0/24" if fast else None}
    return Record(cluster_id="x", hosts=hosts, config=Config.model_validate(config))


@pytest.mark.parametrize(
    ("typed", "options"),
    [
        (["ro", "vers=3", "nconnect=4"], ("nconnect=4", "ro", "vers=3")),
        ("defaults,_netdev,nofail,x-systemd.automount,rw,hard,intr,bg,nfsvers=4.1", ("vers=4.1",)),
        ("RO, nconnect = 8", ("nconnect=8", "ro")),
        ([], ()),
    ],
)
def test_options_as_people_type_them(typed, options):
    assert mount_options(typed) == options


@pytest.mark.parametrize(
    ("folder", "words"),
    [
        ({**DATA, "options": "nconect=4"}, "did you mean nconnect"),
        ({**DATA, "options": "nconnect=99"}, "value for nconnect"),
        ({**DATA, "options": "ro,rw"}, "both ro and rw"),
        ({**DATA, "options": "vers=3,nfsvers=4"}, "both vers=3 and vers=4"),
        ({**DATA, "options": "suid"}, "would be root here"),
        ({**DATA, "options": {"vers": "3"}}, "a list of options"),
        ({"path": "/home", "options": "vers=3"}, "plain NFS 4"),
        ({"path": "/home", "fast_from": "nas:/x"}, "needs `from`"),
        ({**DATA, "fast_from": "nas-ib:/data"}, "needs `fast_network`"),
    ],
)
def test_what_is_refused(folder, words):
    with pytest.raises(ValidationError, match=words):
        record(folder)


@given(st.text("rowvens=34,; ct\n'", max_size=20))
def test_an_option_is_one_plain_word_and_reads_the_same_again(typed):
    try:
        options = mount_options(typed)
    except ValueError:
        return
    assert all(option.replace("=", "").isalnum() for option in options)
    assert mount_options(options) == options


@pytest.mark.parametrize(("mounted_with", "drains"), [((), True), (("ro",), False)])
def test_other_options_mount_the_folder_anew(mounted_with, drains):
    seen = Seen(folders={"/data": {"ours": "nas:/data", "mounted": "nas:/data", "options": mounted_with}})
    task = shared.mounts_task(record({**DATA, "options": "ro"}), "a", seen)
    assert (task.needs_empty_node, task.variables["shared_mounts_options"]) == (drains, {"/data": ["ro"]})


def test_only_hosts_on_the_fast_network_mount_over_it():
    cluster = record("/home", {**DATA, "fast_from": "nas-ib:/data"}, fast=("head", "a"))
    assert shared.sources(cluster, "a") == {"/home": "10.0.1.1:/home", "/data": "nas-ib:/data"}
    assert shared.sources(cluster, "b") == {"/home": "10.0.0.1:/home", "/data": "nas:/data"}
    assert shared.sources(cluster, "head") == {"/data": "nas-ib:/data"}
    assert shared.sources(record("/home", fast=("a", "b")), "a") == {"/home": "10.0.0.1:/home"}
    [task] = exports.tasks(cluster, "head", Seen(), {})
    clients = [word.partition("(")[0] for word in task.files[exports.EXPORTS].split() if "(" in word]
    assert clients == ["10.0.0.2", "10.0.1.2", "10.0.0.3"]


def test_a_read_only_folder_is_exported_so():
    [task] = exports.tasks(record({"path": "/sets", "options": "ro"}), "head", Seen(), {})
    assert task.files[exports.EXPORTS].count("(ro,") == 2


def test_another_host_serves_and_the_server_of_a_shared_folder_stays():
    before, after = record("/home"), record("/home", server="B")
    assert (shared.served(after, "b"), shared.sources(after, "head")) == (["/home"], {"/home": "10.0.0.3:/home"})
    assert [it.id for it in shared.check_server(before, after)] == ["server-changed"]
    assert [it.id for it in shared.check_server(record(), after)] == []
    assert [it.id for it in shared.check_server(after, record("/home", server="gone"))] == ["server-unknown"]


@pytest.mark.parametrize(
    ("owners", "found"),
    [
        ({"ada": 1001, "bo": 1002, "imagenet": 1002, "backup": 1001}, []),
        ({"ada": 1002}, [("nas-uid-taken", "fault", "/data/ada belongs to uid 1002 (bo), but ada is 1001")]),
        ({"ada": 1026}, [("nas-uid-differs", "warning", "/data/ada belongs to uid 1026, but ada is 1001")]),
        ({"bo": 65534}, [("nas-idmap", "warning", "/data/bo belongs to uid 65534, but bo is 1002")]),
    ],
)
def test_the_nas_and_the_cluster_agree_on_uids(owners, found):
    findings = compare_owners("/data", "nas:/data", owners, {"ada": 1001, "bo": 1002, "backup": 34, "nobody": 65534})
    assert [(it.id, it.severity, *it.evidence) for it in findings] == found
