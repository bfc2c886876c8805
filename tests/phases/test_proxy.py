import base64
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
from pydantic import ValidationError

from labslurm.agent import commands
from labslurm.cluster.record import Record
from labslurm.config.model import Config
from labslurm.engine.proxy import open_url, proxy_environment
from labslurm.inventory.model import Access
from labslurm.plan.diffs import setting_changes


def environment(proxy):
    return proxy_environment(SimpleNamespace(config=Config.model_validate({"proxy": proxy}), access=Access()))


@pytest.fixture
def server(monkeypatch):
    """It answers with what it was asked for, which a proxy is told in full."""

    class Echo(BaseHTTPRequestHandler):
        def do_GET(self):
            login = base64.b64decode(self.headers.get("Proxy-Authorization", "").removeprefix("Basic ")).decode()
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f"{self.path} {login}".strip().encode())

    monkeypatch.setenv("no_proxy", "")
    with HTTPServer(("127.0.0.1", 0), Echo) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield f"127.0.0.1:{running.server_port}"
        running.shutdown()


@pytest.mark.parametrize("typed", ["proxy.lab:3128", "http://proxy.lab:3128/", {"url": " HTTP://Proxy.lab:3128"}])
def test_an_address_as_people_type_it(typed):
    assert environment(typed)["https_proxy"] == "http://proxy.lab:3128"


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("http://ada:secret@proxy:3128", "give that as `user` and `password`"),
        ("socks5://proxy:1080", "an HTTP proxy's address"),
        ("proxy:99999", "an HTTP proxy's address"),
        ({"url": "proxy:3128", "user": "ada"}, "user and password together"),
        ({"url": "proxy:3128", "no_proxy": "10.0.0.0/8"}, "apt takes no network"),
    ],
)
def test_what_would_not_work_is_refused(typed, words):
    with pytest.raises(ValidationError, match=words) as raised:
        environment(typed)
    assert "secret" not in str(raised.value)


def test_a_download_goes_through_it_with_the_login(server, monkeypatch):
    monkeypatch.setenv("LAB_PROXY", "p@ss:/ word")
    proxy = environment({"url": server, "user": "LAB\\ada", "password": {"env": "LAB_PROXY"}})
    with open_url("http://source.invalid/slurm.tar", proxy) as response:
        assert response.read() == b"http://source.invalid/slurm.tar LAB\\ada:p@ss:/ word"


def test_an_exception_is_reached_directly(server):
    proxy = environment({"url": "127.0.0.1:1", "no_proxy": "*.lab.example, mirror"})
    assert proxy["no_proxy"] == "localhost,127.0.0.1,lab.example,mirror"
    with open_url(f"http://{server}/slurm.tar", proxy) as response:
        assert response.read() == b"/slurm.tar"


def test_it_is_neither_recorded_nor_a_change():
    config = Config.model_validate({"proxy": "proxy.lab:3128"})
    assert "proxy.lab" not in Record(cluster_id="x", config=config).model_dump_json()
    assert setting_changes(Config(), config) == ((), ())


def test_a_hosts_commands_get_it(monkeypatch):
    monkeypatch.setenv("http_proxy", "")
    commands.use_proxy({"http_proxy": "http://proxy.lab:3128"})
    assert commands.run(["printenv", "http_proxy"])["stdout"] == "http://proxy.lab:3128\n"
