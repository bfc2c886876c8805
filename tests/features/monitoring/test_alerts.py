import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from rule_cases import CASES

from labslurm.features.monitoring.rules import alerts
from labslurm.onhost import monitoring_client, notifier
from labslurm.onhost.alert_text import message_for
from labslurm.onhost.monitoring_settings import USER, authorization

NAMES = [alert.name for alert in alerts("control", "control")]


def posted(*hosts, resolved=(), summary="it is off"):
    entries = [
        {
            "status": "resolved" if host in resolved else "firing",
            "labels": {"alertname": "HostUnreachable", "host": host},
            "annotations": {"summary": summary, "remedy": f"Turn {host} on."},
        }
        for host in hosts
    ]
    return {"alerts": entries, "commonAnnotations": {"title": "hosts do not answer"}}


def test_each_alert_has_a_case_in_which_it_fires_and_a_row_in_the_manual():
    assert {it.partition("@")[0] for case in CASES for it in case.firing} == set(NAMES)
    page = (Path(__file__).parents[3] / "docs/features/monitoring.md").read_text()
    assert [name for name in NAMES if f"`{name}`" not in page] == []


@pytest.mark.parametrize(
    ("group", "subject"),
    [
        (posted("a"), "[lab] a: it is off"),
        (posted("a", resolved="a"), "[lab] Resolved: a: it is off"),
        (posted("n10", "n9"), "[lab] n9, n10: hosts do not answer"),
        (posted(*"abcd"), "[lab] 4 hosts: hosts do not answer"),
        (posted(*"abc", resolved="ab"), "[lab] Partly resolved, but c: it is off"),
    ],
)
def test_the_subject(group, subject):
    assert message_for("lab", group).subject == subject


def test_a_dead_switch_is_one_message_of_bounded_length():
    body = message_for("lab", posted(*(f"n{number}" for number in range(2000)))).body
    assert body.startswith("n0: it is off\nNext: Turn n0 on.\n\nn1: ")
    assert body.endswith("Turn n49 on.\n\nAnd 1950 more.\n")


class FarEnd(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.calls.append((self.command, self.headers["Authorization"], json.loads(body or "null")))
        self.send_response(self.server.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(f"no page\n{self.path}".encode() if self.server.status != 200 else b"ok")

    do_GET = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture
def far_end():
    with HTTPServer(("127.0.0.1", 0), FarEnd) as server:
        server.calls, server.status = [], 200
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def send(far_end):
    url = f"http://me:p%40ss@127.0.0.1:{far_end.server_port}/hook/s3cret"
    urls = dict.fromkeys(("slack", "webhook", "heartbeat"), url)
    with notifier.Server(0, {"cluster": "lab", "channels": list(urls), "urls": urls, "password": "right"}) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield lambda path, body=None, password="right": monitoring_client.ask(
            "127.0.0.1", server.server_port, f"/{path}", authorization(USER, password), body
        )
        server.shutdown()


def test_each_channel_gets_its_own_form(send, far_end):
    group = posted("a", summary="<!channel> & <http://x|y>")
    assert [send(channel, group) for channel in ("slack", "webhook", "heartbeat")] == ["200 ok"] * 3
    slack, webhook, heartbeat = far_end.calls
    assert slack[2]["text"].startswith("*[lab] a: &lt;!channel&gt; &amp; &lt;http://x|y&gt;*\n")
    alert = {"name": "HostUnreachable", "host": "a", "summary": "<!channel> & <http://x|y>", "remedy": "Turn a on."}
    assert webhook[2] == {"cluster": "lab", "status": "firing", "alerts": [{**alert, "status": "firing"}]}
    assert heartbeat == ("GET", authorization("me", "p@ss"), None)


@pytest.mark.parametrize("status", [302, 404, 500])
def test_a_failure_is_kept_without_the_secret_until_a_success(send, far_end, status):
    far_end.status = status
    why = f"127.0.0.1:{far_end.server_port} answered {status} no page /***"
    with pytest.raises(ValueError, match="answered") as error:
        send("slack", posted("a"))
    assert (str(error.value), json.loads(send("")), len(far_end.calls)) == (why, {"slack": why}, 1)
    far_end.status = 200
    send("slack", posted("a"))
    assert send("") == "{}"


def test_nothing_is_sent_without_the_password(send, far_end):
    with pytest.raises(ValueError, match="Unauthorized"):
        send("", password="wrong")
    assert far_end.calls == []
