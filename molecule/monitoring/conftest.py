"""One cluster that is watched, and the far ends of its channels. The tests run in order."""

import pytest
from smtp import Mailbox
from webhooks import Hooks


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
        yield server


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
