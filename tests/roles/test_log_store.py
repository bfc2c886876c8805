"""The controller's receiver of forwarded logs."""

import asyncio
import runpy
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.catalog.bundle import ONHOST

program = runpy.run_path(str(ONHOST / "keep_logs.py"))
HostLogs, Receiver = program["HostLogs"], program["Receiver"]
SHARE = 2**18
SENDERS = {"a": "127.0.0.2", "b": "127.0.0.3"}


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*.log"))


def text(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*.log"))


def receiver(store):
    return Receiver({"store": store, "token": "word", "senders": SENDERS, "max_mb": 1})


@given(st.lists(st.tuples(st.sampled_from(["slurmd", "munge", "sssd"]), st.integers(1, 20000), st.integers(1, 30))))
def test_a_host_is_never_over_its_share(batches):
    with tempfile.TemporaryDirectory() as name:
        logs = HostLogs(Path(name), SHARE)
        for number, (source, length, count) in enumerate(batches):
            logs.add(source, [*[b"x" * length] * count, b"last %d" % number])
            assert size(Path(name)) <= SHARE
            assert b"last %d\n" % number in text(Path(name))


def test_a_flood_pushes_out_only_its_own_oldest_lines(tmp_path):
    keeper = receiver(tmp_path)
    keeper.keep(SENDERS["b"], {"munge": [b"other host"]})
    keeper.keep(SENDERS["a"], {"slurmd": [b"other source"], "munge": [b"first"]})
    keeper.keep(SENDERS["a"], {"munge": [*[b"x" * 1000] * 5000, b"newest"]})
    assert size(tmp_path / "a") <= 2**19
    assert [it in text(tmp_path) for it in (b"other host", b"other source", b"newest", b"first")] == [1, 1, 1, 0]


def test_a_store_that_is_too_large_is_cut_down_at_the_start(tmp_path):
    for host in ("a", "gone"):
        (tmp_path / host).mkdir()
        for day in range(1, 10):
            (tmp_path / host / f"2025-01-0{day}.log").write_bytes(b"x" * 100000)
    receiver(tmp_path)
    assert 0 < size(tmp_path) <= 2**20
    assert (tmp_path / "a/2025-01-09.log").exists()


def test_nothing_is_written_to_a_disk_that_is_nearly_full(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2**20))
    keeper = receiver(tmp_path)
    for _ in range(3):
        keeper.keep(SENDERS["a"], {"slurmd": [b"line"]})
    assert size(tmp_path) == 0
    assert capsys.readouterr().out.count("nearly full") == 1


@pytest.mark.parametrize(
    ("line", "kept"),
    [
        (b"word T slurmd: a b: c", {"slurmd": [b"T slurmd: a b: c"]}),
        (b"word T labslurm-hook: \xff", {"labslurm-hook": [b"T labslurm-hook: \xff"]}),
        (b"other T slurmd: x", {}),
        (b"word T ../x: y", {}),
        (b"", {}),
    ],
)
def test_which_lines_are_kept(tmp_path, line, kept):
    assert receiver(tmp_path).genuine([line]) == kept


def test_only_a_host_s_own_sender_is_heard_however_many_others_connect(tmp_path):
    async def talk():
        server = await asyncio.start_server(receiver(tmp_path).serve, "127.0.0.1", 0)

        async def connect(address):
            return await asyncio.open_connection(*server.sockets[0].getsockname(), local_addr=(address, 0))

        async def is_closed(reader):
            try:
                return await reader.read() == b""
            except ConnectionResetError:
                return True

        from_sender, sender = await connect(SENDERS["a"])
        sender.write(b"word T slurmd: before\n")
        while b"before" not in text(tmp_path):
            await asyncio.sleep(0.01)
        others = [await connect(SENDERS["a"]) for _ in range(20)]
        assert await is_closed(others[0][0])
        for address, line in (("127.0.0.9", b"word T slurmd: stranger\n"), (SENDERS["b"], b"guess T slurmd: user\n")):
            others.append(await connect(address))
            others[-1][1].write(line)
            assert await is_closed(others[-1][0])
        sender.write(b"word T slurmd: after\n")
        sender.write_eof()
        assert await is_closed(from_sender)
        for writer in (sender, *(writer for _, writer in others)):
            writer.close()
        server.close()

    asyncio.run(asyncio.wait_for(talk(), 60))
    assert text(tmp_path) == text(tmp_path / "a") == b"T slurmd: before\nT slurmd: after\n"
