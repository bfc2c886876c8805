import hashlib
import io
import json
import os
import tarfile

import pytest

from labslurm.onhost import backup_gather as gather
from labslurm.onhost import backup_tar
from labslurm.onhost.backup_tar import Damaged, Newer


def member(name, content=b"x", **fields):
    info = tarfile.TarInfo(name)
    info.size = len(content)
    for key, value in fields.items():
        setattr(info, key, value)
    return info, content


def archive(*members, listed=None, format=1):
    """With a manifest that vouches for every member, as one who crafts an archive would write it."""
    digests = {info.name: hashlib.sha256(content).hexdigest() for info, content in members}
    manifest = json.dumps({"format": format, "members": {**digests, **(listed or {})}}).encode()
    id, packed = hashlib.sha256(manifest).hexdigest(), io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for info, content in (member("manifest.json", manifest, pax_headers={"comment": id}), *members):
            tar.addfile(info, io.BytesIO(content))
    return packed.getvalue(), id


def unpack(tmp_path, content, id):
    (tmp_path / "backup.tar").write_bytes(content)
    backup_tar.unpack(str(tmp_path / "backup.tar"), str(tmp_path / "out"), id)


def test_what_is_packed_is_unpacked(tmp_path):
    files = {"record.json": b"{}", "state/hash.1/job.1/script": os.urandom(3 * 2**20), f"config/{'é' * 90}": b""}
    for name, content in {**files, "manifest.json": b'{"time": 5}'}.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_bytes(content)
    (tmp_path / "in/record.json").chmod(0o4750)
    backup_tar.pack(str(tmp_path / "in"), str(tmp_path / "made.tar"))
    content = (tmp_path / "made.tar").read_bytes()
    reader = backup_tar.Reader(io.BytesIO(content))
    unpack(tmp_path, content, reader.id)
    assert {name: (tmp_path / "out" / name).read_bytes() for name in files} == files
    assert reader.manifest["time"] == 5
    assert [(tmp_path / name).stat().st_mode & 0o7777 for name in ("made.tar", "out/record.json")] == [0o600, 0o750]


SPARSE = {"GNU.sparse.size": str(2**40), "GNU.sparse.map": "0,1"}


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ([member("../escaped")], "points outside"),
        ([member("state/../../escaped")], "points outside"),
        ([member("{tmp}/escaped")], "points outside"),
        ([member("state/./x")], "points outside"),
        ([member("state", b"", type=tarfile.SYMTYPE, linkname=".."), member("state/escaped")], "not a plain file"),
        ([member("x", b"", type=tarfile.LNKTYPE, linkname="../backup.tar")], "not a plain file"),
        ([member("x", b"", type=tarfile.CHRTYPE)], "not a plain file"),
        ([member("x", b"", type=tarfile.FIFOTYPE)], "not a plain file"),
        ([member("x", pax_headers=SPARSE)], "not a plain file"),
        ([member("x", pax_headers={"comment": "x" * 2**17})], "too large"),
        ([member("x"), member("x")], "comes twice"),
    ],
)
def test_a_crafted_member_is_refused_and_nothing_is_left(tmp_path, members, words):
    for info, _ in members:
        info.name = info.name.format(tmp=tmp_path)
    with pytest.raises(Damaged, match=words):
        unpack(tmp_path, *archive(*members))
    assert os.listdir(tmp_path) == ["backup.tar"]


GOOD, GOOD_ID = archive(member("a", b"precious" * 1000), member("b"))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "no readable manifest"),
        (b"\x1f\x8b" + bytes(2000), "no readable manifest"),
        (GOOD.replace(b"precious", b"precioux", 1), "'a' is not as it was written"),
        (GOOD.replace(b'"format": 1', b'"format": 0'), "'manifest.json' is not as it was written"),
        (GOOD[:5000], "ends in the middle of 'a'"),
        (GOOD[: GOOD.rindex(b"precious") + 200], "lacks 'b'"),
        (archive(member("a"))[0], "replaced since it was checked"),
    ],
    ids=["empty", "compressed", "altered", "altered manifest", "cut", "cut between members", "another"],
)
def test_damage(tmp_path, content, words):
    with pytest.raises(Damaged, match=words):
        unpack(tmp_path, content, GOOD_ID)
    assert os.listdir(tmp_path) == ["backup.tar"]


def test_a_newer_format():
    with pytest.raises(Newer):
        backup_tar.Reader(io.BytesIO(archive(format=backup_tar.FORMAT + 1)[0]))


def test_the_state_is_not_copied_while_a_file_is_being_replaced(tmp_path, monkeypatch):
    state = tmp_path / "state"
    (state / "hash.1/job.1").mkdir(parents=True)
    (state / "hash.1/job.1/script").write_text("#!/bin/sh")
    (state / "job_state.new").write_text("new")
    monkeypatch.setattr(gather.time, "sleep", lambda _: (state / "job_state.new").rename(state / "job_state"))
    gather.copy_state(str(state), str(tmp_path / "copy"))
    copied = {path.name: path.read_text() for path in (tmp_path / "copy").rglob("*") if path.is_file()}
    assert copied == {"job_state": "new", "script": "#!/bin/sh"}


def test_a_dump_that_fails_fails_the_backup(tmp_path):
    item = {"name": "db.gz", "kind": "output", "source": ["sh", "-c", "echo half; echo gone away >&2; exit 2"]}
    assert gather.gather(str(tmp_path), [item]) == {"error": "db.gz could not be made: gone away"}


def test_a_backup_does_not_fill_the_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(gather, "RESERVE_BYTES", 2**60)
    assert (
        "its disk would" in gather.gather(str(tmp_path), [{"name": "y", "kind": "output", "source": ["yes"]}])["error"]
    )
