import json

import pytest

SETTINGS = "/etc/labslurm-monitoring/controller.json"
URL = "https://hooks.lab.example/services/s3cret"


def urls(lab):
    return json.loads(lab.world.hosts["head"].files[SETTINGS])["urls"]


def holders(lab, secret):
    return [path for it in lab.world.hosts.values() for path, text in it.files.items() if secret.encode() in text]


def test_it_goes_on_and_off_under_a_job_and_reaches_a_new_node(lab):
    lab.start_job("a")
    lab.configure(notify={"slack": URL})
    assert lab.json("plan")["drains"] == []
    said = lab.run("install --yes")
    assert "labslurm alerts --test" in said
    assert "s3cret" not in said + lab.run("history")
    assert holders(lab, "s3cret") == [SETTINGS]
    assert "No changes" in lab.run("install")
    assert "new: the controller reads its metrics" in lab.run("add-node new")
    assert '"host": "new"' in lab.world.hosts["head"].roles["prometheus"]["prometheus_targets"]
    lab.configure()
    assert lab.json("plan")["drains"] == []
    lab.run("install --yes")
    assert holders(lab, "s3cret") == []
    assert "monitoring is off" in lab.run("alerts", status=1)


def test_a_new_address_on_the_same_server_reaches_the_controller(lab):
    for url in (URL, f"{URL}2"):
        lab.configure(notify={"slack": url})
        lab.run("install --yes")
        assert urls(lab) == {"slack": url}
    assert "Faults: 0" in lab.run("doctor")


def test_an_address_that_the_controller_has_need_not_be_at_hand(lab):
    lab.configure(notify={"webhook": {"env": "LAB_HOOK"}})
    assert "notify.webhook: the environment variable LAB_HOOK is not set" in lab.run("install --yes", status=2)
    lab.patch.setenv("LAB_HOOK", "s3cret")
    assert "s3cret" not in lab.run("install --yes", status=2)
    lab.patch.setenv("LAB_HOOK", URL)
    lab.run("install --yes")
    lab.patch.delenv("LAB_HOOK")
    assert "No changes" in lab.run("install")
    lab.configure(notify={"webhook": {"env": "LAB_OTHER"}})
    lab.run("install --yes", status=2)


def test_a_rollback_keeps_the_address_and_never_takes_its_mask_for_one(lab):
    lab.configure(notify={"slack": URL})
    lab.run("install --yes")
    lab.configure(notify={"slack": URL}, settings={"MaxArraySize": 9})
    lab.run("install --yes")
    lab.run("rollback --yes")
    assert urls(lab) == {"slack": URL}
    lab.configure()
    lab.run("install --yes")
    assert "notify.slack: only the cluster's record names" in lab.run("rollback --yes", status=2)


def test_a_host_whose_metrics_cannot_be_read_fails_only_a_change_to_its_monitoring(lab):
    lab.configure(monitoring={"enabled": True})
    lab.world.hosts["head"].monitoring["unscraped"] = {"b": "no route"}
    assert "b: the controller reads its metrics: no route" in lab.run("install --yes", status=1)
    lab.world.hosts["head"].monitoring["unscraped"] = {}
    lab.run("install --yes")
    lab.world.hosts["head"].monitoring["unscraped"] = {"b": "no route"}
    lab.configure(monitoring={"enabled": True}, settings={"MaxArraySize": 9})
    lab.run("install --yes")
    lab.run("rotate-key --yes")
    lab.run("verify", status=1)
    assert "Fault [metrics-unread] b: " in lab.run("doctor", status=1)


def test_channels_with_monitoring_off_are_warned_of(lab):
    lab.configure(monitoring={"enabled": False}, notify={"slack": URL})
    assert [it["id"] for it in lab.json("plan")["findings"] if it["id"].startswith("alerts")] == ["alerts-off"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"notify": {"admins": "ops@lab.example"}}, "needs `notify.mail`"),
        ({"notify": {"slack": "hooks.lab.example/s3cret"}}, "must be an address that starts with http"),
        ({"notify": {"slack": {"url": URL, "env": "A"}}}, "needs exactly one of"),
        ({"notify": {"mail": {"relay": "a", "from": "a@b"}, "admins": ["a@b\nBcc: c@d"]}}, "must be a mail address"),
        ({"idle_gpus": {"cancel_minutes": 5}}, "needs a smaller `warn_minutes`"),
        ({"monitoring": {"keep_days": 0}}, "monitoring.keep_days"),
    ],
)
def test_bad_settings(bare, settings, words):
    bare.configure(**settings)
    said = bare.run("plan", status=2)
    assert words in " ".join(said.split())
    assert "s3cret" not in said
