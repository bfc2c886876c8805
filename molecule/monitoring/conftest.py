"""One cluster that is watched, and the far ends of its channels. The tests run in order."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from smtp import Mailbox

from labslurm.sandbox import state


class Hooks(ThreadingHTTPServer):
    """Slack, a webhook and a heartbeat service in one. `calls` has the bodies by the first part of the path."""

    def __init__(self, lab):
        super().__init__((state.load(lab.name).bridge_address, 0), Hook)
        self.calls = {"slack": [], "webhook": [], "heartbeat": []}
        self.status = 200

    def url(self, name):
        return "http://{}:{}/{}/s3cret-t0ken".format(*self.server_address, name)


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.calls[self.path.split("/")[1]].append(json.loads(body or "null"))
        self.send_response(self.server.status)
        self.end_headers()
        self.wfile.write(b"ok" if self.server.status == 200 else b"no_service")

    do_GET = do_POST

    def log_message(self, *_):
        pass


class Watched:
    def __init__(self, lab, settings):
        self.lab, self.settings = lab, settings

    def install(self, status=0, **more):
        self.lab.configure(**{**self.settings, **more})
        return self.lab.labslurm("install", "--yes", status=status)


@pytest.fixture(scope="session")
def mailbox(lab):
    with Mailbox(lab) as server:
        yield server


@pytest.fixture(scope="session")
def hooks(lab):
    with Hooks(lab) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def watched(lab, mailbox, hooks):
    (lab.folder / "webhook-url").write_text(hooks.url("webhook") + "\n")
    notify = {
        "mail": mailbox.settings,
        "admins": ["ops@lab.example"],
        "slack": hooks.url("slack"),
        "webhook": {"file": "webhook-url"},
        "heartbeat": hooks.url("heartbeat"),
    }
    watched = Watched(lab, {"monitoring": {"enabled": True}, "notify": notify, "idle_gpus": {"warn_minutes": 0.5}})
    lab.sandbox("gpus", "gpu", "rtx3090", "rtx3090", "--minors", "1,0")
    watched.first_output = watched.install()
    return watched
