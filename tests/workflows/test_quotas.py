import pytest

from labslurm.features.login_limits.feature import CONTROLLERS

QUOTAS = {"quotas": {"/home": {"limit": "1G", "users": {"admin": "unlimited"}}}}
MAIL = {"mail": {"relay": "smtp.lab.example", "from": "cluster@lab.example", "domain": "lab.example"}}
MOVED = "[controller]\nnew\n[login]\nhead\n[compute]\na\nb\n"


def findings(lab):
    return {it["id"]: it["severity"] for it in lab.json("doctor", None)["findings"]}


def test_quotas_go_on_and_off_under_a_job(lab):
    lab.start_job("a")
    head = lab.world.hosts["head"]
    lab.configure(storage=QUOTAS, notify=MAIL)
    assert lab.json("plan")["drains"] == []
    assert "counted over all of /" in lab.run("install --yes")
    assert head.roles["quotas"]["quotas_folders"]["/home"]["users"] == {"admin": 0}
    assert head.roles["quota_mail"]["quota_mail_folders"] == ["/home"]
    assert "No changes" in lab.run("install")
    head.active.remove("labslurm-quotas")
    assert "new users get none" in lab.run("verify", 1)
    lab.configure()
    assert "are lifted" in lab.run("install --yes")
    assert (head.roles["quotas"], head.roles["quota_mail"]) == (
        {"quotas_enabled": False},
        {"quota_mail_enabled": False},
    )


def test_a_file_system_without_quotas_holds_up_no_change_and_is_a_fault(lab):
    lab.world.hosts["head"].quota_state = "off"
    lab.configure(storage=QUOTAS)
    assert "labslurm remounts nothing" in lab.run("install --yes")
    assert findings(lab)["quota-not-enforced"] == "fault"
    lab.run("verify", 1)
    lab.world.hosts["head"].quota_state = "enforcing"
    assert "quota-not-enforced" not in findings(lab)


@pytest.mark.parametrize(
    ("state", "quotas", "said"),
    [("unsupported", {"/home": "1G"}, "ext4 or XFS"), ("enforcing", {"/home": "1G", "/data": "1G"}, "one file system")],
)
def test_what_cannot_have_a_quota_is_refused(lab, state, quotas, said):
    lab.world.hosts["head"].quota_state = state
    lab.configure(storage={"quotas": quotas})
    assert said in lab.run("install --yes", 1)
    assert "quotas" not in lab.world.hosts["head"].roles


def test_an_exception_for_an_unknown_user_is_told(lab):
    lab.configure(storage={"quotas": {"/home": {"limit": "1G", "users": {"adaa": "2G"}}}})
    assert "adaa, but there is no such user" in lab.run("install --yes")
    assert findings(lab)["quota-user-unknown"] == "warning"


@pytest.fixture
def limited(bare):
    for host in bare.world.hosts.values():
        host.files[CONTROLLERS] = b"cpuset cpu io memory pids\n"
    bare.configure(storage=QUOTAS)
    bare.run("install --yes")
    return bare


def test_a_new_cluster_limits_logins_on_its_login_hosts_alone(limited):
    assert [name for name, host in limited.world.hosts.items() if "login_limits" in host.roles] == ["head"]
    assert "No changes" in limited.run("install")
    assert "cannot take the whole host" in limited.run("verify")
    limited.configure(login={"limits": False})
    limited.run("install --yes")
    assert limited.world.hosts["head"].roles["login_limits"] == {"login_limits_enabled": False}


def test_both_follow_the_controller(limited):
    (limited.folder / "hosts.ini").write_text(MOVED)
    limited.run("move-controller --yes")
    head, new = (limited.world.hosts[name] for name in ("head", "new"))
    assert "labslurm-quotas" in new.active - head.active
    assert head.roles["login_limits"]["login_limits_controller"] is False


def test_uninstall_lifts_both(limited):
    limited.run("uninstall --cluster lab --yes")
    roles = limited.world.hosts["head"].roles
    assert (roles["quotas"], roles["login_limits"]) == ({"quotas_enabled": False}, {"login_limits_enabled": False})


def test_under_cgroup_v1_only_limits_that_were_asked_for_are_missed(lab):
    assert "login-not-limited" not in findings(lab)
    lab.configure(login={"memory": "8G"})
    assert "takes cgroup v2" in lab.run("install --yes")
    assert "login-not-limited" in findings(lab)
    assert "login_limits" not in lab.world.hosts["head"].roles
