"""The far ends of the channels that are reached over HTTP."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from labslurm.sandbox import state


class Hooks(ThreadingHTTPServer):
    """Slack, a webhook and a heartbeat service in one. `calls` has the bodies by the first part of the path."""

    def __init__(self, lab):
        super().__init__((state.load(lab.name).bridge_address, 0), Hook)
        self.calls = {"slack": [], "webhook": [], "heartbeat": []}
        self.status = 200

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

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
