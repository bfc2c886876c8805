import socket
import threading
from contextlib import suppress

import pytest

from labslurm.onhost import sample_link


@pytest.fixture
def collector(monkeypatch):
    """Answers the connections that are asked for, and keeps what it believed."""
    monkeypatch.setattr(sample_link, "SECONDS", 30)
    believed = []

    def answer():
        with suppress(OSError), server.accept()[0] as peer:
            sample_link.answer(peer, "key", lambda question: believed.append(question) or "thanks")

    def expect():
        threading.Thread(target=answer, daemon=True).start()
        return server.getsockname(), believed

    with socket.create_server(("127.0.0.1", 0)) as server:
        yield expect


def test_a_question_is_answered(collector):
    address, believed = collector()
    assert sample_link.ask(address, "key", {"text": "a\nb"}) == "thanks"
    assert believed == [{"text": "a\nb"}]


@pytest.mark.parametrize(
    ("key", "question"), [("other", 1), ("key", "x" * 2 * sample_link.MOST_BYTES)], ids=["key", "size"]
)
def test_what_is_refused(collector, key, question):
    address, believed = collector()
    with pytest.raises(ConnectionError):
        sample_link.ask(address, key, question)
    assert believed == []


def test_a_question_counts_only_once(collector, monkeypatch):
    sent, send = [], socket.socket.sendall

    def noting(peer, data):
        sent.extend([data] if threading.current_thread() is threading.main_thread() else [])
        send(peer, data)

    with monkeypatch.context() as patch:
        patch.setattr(socket.socket, "sendall", noting)
        sample_link.ask(collector()[0], "key", 1)
    address, believed = collector()
    with socket.create_connection(address, 30) as peer, peer.makefile("rb") as said:
        peer.sendall(b"".join(sent))
        assert len(said.readlines()) == 1
    assert believed == [1]
