"""Each fixture here was written by a release, on a real cluster. Every later release must open it: never edit one."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from labslurm.cluster import record as records
from labslurm.cluster.assemble import cluster_of
from labslurm.engine import backup_files
from labslurm.engine.restoring import Restoring
from labslurm.errors import LabslurmError
from labslurm.facts import folder
from labslurm.features.accounting import dump as accounting
from labslurm.features.directory import dump as directory
from labslurm.inventory.load import load_spec
from labslurm.inventory.model import Access
from labslurm.onhost import backup_tar
from labslurm.workflows.render import render_saved_facts

HERE = Path(__file__).parent
# The backup's cluster was a sandbox that is long gone, and its keys with it.
PASSPHRASE = "only a fixture"


@pytest.mark.parametrize("path", sorted(HERE.glob("record-*.json")), ids=lambda path: path.stem)
def test_a_record_opens_and_loses_nothing(path):
    stored = json.loads(path.read_bytes())
    record = records.parse_record(path.read_bytes())
    assert record.format == records.FORMAT
    assert (record.installed, record.controller, record.ids["slurm"].uid) == (True, "control", 990)
    assert (record.config.accounting.enabled, record.config.directory.type) == (True, "managed")
    assert record.prefix == f"/opt/slurm/{stored['build']['id']}"
    assert (record.files, record.parts) == (stored["files"], stored["parts"])
    assert [node.gpu_counts for node in cluster_of(record).nodes] == [{"rtx3090": 2}]
    assert records.parse_record(record.model_dump_json().encode()) == record


def test_a_newer_record_is_refused_before_its_fields_are_read():
    with pytest.raises(LabslurmError, match="a newer labslurm") as raised:
        records.parse_record(json.dumps({"format": records.FORMAT + 1, "unheard_of": 1}).encode())
    assert "Upgrade labslurm" in raised.value.remedy


@pytest.mark.parametrize(
    ("name", "newest"), [("record", records.FORMAT), ("backup", backup_tar.FORMAT), ("facts", folder.FORMAT)]
)
def test_every_format_has_its_fixture(name, newest):
    kept = {path.name.partition(".")[0] for path in HERE.glob(f"{name}-*")}
    assert kept == {f"{name}-{number}" for number in range(1, newest + 1)}


@pytest.fixture(scope="module", params=sorted(HERE.glob("backup-*")), ids=lambda path: path.name)
def archive(request, tmp_path_factory):
    plain = tmp_path_factory.mktemp("backup") / "plain.tar"
    with backup_files.opened(request.param, lambda: PASSPHRASE) as stream:
        plain.write_bytes(stream.read())
    return plain


def checked(archive):
    with backup_files.opened(archive, pytest.fail) as stream:
        return backup_files.check(stream, archive.name)


def test_a_backup_opens_and_each_part_finds_its_data(archive, tmp_path):
    backup, out = checked(archive), tmp_path / "out"
    assert (backup.record.format, list(backup.record.nodes)) == (records.FORMAT, ["a"])
    assert [job.nodes for job in backup.manifest.running.values()] == [("a",)]
    assert backup.manifest.next_job_id > max(backup.manifest.running)
    assert directory.saved_keys(Restoring(None, backup)).ca == backup.record.parts["directory"]["ca"]
    backup_tar.unpack(str(archive), str(out), backup.id)
    assert b"dn: uid=mia,ou=people" in gzip.decompress((out / directory.ENTRIES).read_bytes())
    assert b"INSERT INTO `lab_job_table`" in gzip.decompress((out / accounting.DUMP).read_bytes())
    assert b"PROTOCOL_VERSION" in (out / "state/job_state").read_bytes()
    assert (out / "config/slurm.conf").read_text() == backup.record.files["slurm.conf"]


@pytest.mark.parametrize("module", [backup_tar, records])
def test_an_older_release_refuses_a_backup_with_advice(archive, module, monkeypatch):
    monkeypatch.setattr(module, "FORMAT", 0)
    with pytest.raises(LabslurmError, match="a newer labslurm") as raised:
        checked(archive)
    assert "Upgrade labslurm" in raised.value.remedy


def rendered(facts, tmp_path):
    (tmp_path / "hosts.ini").write_text("[controller]\ncontrol\n[compute]\na\n")
    render_saved_facts(load_spec(tmp_path / "hosts.ini", None, Access()), facts, tmp_path / "out")
    return (tmp_path / "out/slurm.conf").read_text()


@pytest.mark.parametrize("facts", sorted(HERE.glob("facts-*")), ids=lambda path: path.name)
def test_a_facts_folder_renders(facts, tmp_path):
    text, address = rendered(facts, tmp_path), json.loads((facts / "a/host.json").read_text())["address"]
    assert "Gres=gpu:rtx3090:2" in text
    assert f"NodeAddr={address}" in text


def test_the_marker_of_a_facts_folder(tmp_path):
    facts = shutil.copytree(HERE / "facts-1", tmp_path / "facts")
    for text, words in ((f"{folder.FORMAT + 1}\n", "a newer labslurm"), ("one", "must hold the number")):
        (facts / "a/format.txt").write_text(text)
        with pytest.raises(LabslurmError, match=words):
            rendered(facts, tmp_path)
    (facts / "a/format.txt").unlink()
    assert rendered(facts, tmp_path) == rendered(HERE / "facts-1", tmp_path)
