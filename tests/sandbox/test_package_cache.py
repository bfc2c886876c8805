import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from labslurm.sandbox.package_cache import Server, Store


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(self.server.body) + self.server.missing_bytes))
        self.end_headers()
        self.wfile.write(self.server.body)


@contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def mirror(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with serving(ThreadingHTTPServer(("127.0.0.1", 0), Mirror)) as server:
        server.asked, server.status, server.body, server.missing_bytes = [], 200, b"one", 0
        yield server


@pytest.fixture
def get(mirror, tmp_path):
    site = f"http://127.0.0.1:{mirror.server_port}"

    def through_cache(path):
        with closing(HTTPConnection(*cache.server_address)) as connection:
            connection.request("GET", site + path)
            response = connection.getresponse()
            return response.status, response.read()

    with serving(Server(("127.0.0.1", 0), Store(tmp_path, [f"{site}/debian"]))) as cache:
        yield through_cache


def test_a_package_that_many_hosts_want_is_downloaded_once(mirror, get):
    with ThreadPoolExecutor(6) as hosts:
        assert set(hosts.map(get, ["/debian/pool/a.deb"] * 6)) == {(200, b"one")}
    assert len(mirror.asked) == 1


def test_an_index_is_fetched_anew_and_outlasts_an_outage(mirror, get):
    get("/debian/dists/InRelease")
    mirror.body = b"two"
    assert get("/debian/dists/InRelease") == (200, b"two")
    mirror.status, mirror.body = 503, b"away"
    assert get("/debian/dists/InRelease") == (200, b"two")
    mirror.status = 404
    assert get("/debian/dists/InRelease") == (404, b"")


def test_a_download_that_was_cut_short_is_not_kept(mirror, get):
    mirror.missing_bytes = 5
    assert get("/debian/pool/a.deb") == (502, b"")
    mirror.missing_bytes, mirror.body = 0, b"whole"
    assert get("/debian/pool/a.deb") == (200, b"whole")


@pytest.mark.parametrize("path", ["/pool/a", "/debian2/pool/a", "/debian/pool/../../a", "/debian/pool/%2e%2e/a"])
def test_nothing_but_the_mirror_is_served(mirror, get, path):
    assert get(path) == (403, b"")
    assert not mirror.asked
