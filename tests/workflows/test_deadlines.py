import pytest
import yaml

from labslurm.cli import init

CONF = "/etc/slurm/slurm.conf"


def run_init(lab):
    """As on another administrator's machine, where the files are not."""
    for name in ("hosts.ini", "labslurm.yml"):
        (lab.folder / name).unlink()
    lab.patch.setattr(init, "trust_hosts", lambda *_: [])
    lab.run("init --controller head --compute a --compute b")
    return yaml.safe_load((lab.folder / "labslurm.yml").read_text()).get("scheduling")


def test_a_new_cluster_gets_time_limits_which_a_second_init_keeps(bare):
    limits = run_init(bare)
    assert limits == {"default_time": "1d", "max_time": "7d"}
    bare.configure(scheduling=limits)
    bare.run("install")
    conf = bare.world.controller.text(CONF)
    assert "MaxTime=7-00:00:00 DefaultTime=1-00:00:00" in conf
    assert "bf_window=10080" in conf
    bare.configure(scheduling={"max_time": "2d"})
    bare.run("install --yes")
    assert run_init(bare) == {"max_time": "2-00:00:00"}


def test_a_cluster_without_limits_keeps_none_and_is_offered_them(lab):
    assert run_init(lab) is None
    assert "scheduling.max_time" in {offer["key"] for offer in lab.json("doctor")["offers"]}


def test_a_cluster_that_is_to_be_adopted_gets_no_limits(bare):
    bare.world.hosts["head"].files[CONF] = b"ClusterName=old\n"
    assert run_init(bare) is None


def test_the_timer_for_reservations_comes_and_goes_with_its_key(lab):
    assert "ResvOverRun=UNLIMITED" in lab.world.controller.text(CONF)
    assert [name for name, host in lab.world.hosts.items() if "reservation_flags" in host.roles] == ["head"]
    lab.configure(scheduling={"reservations": False})
    lab.run("install --yes")
    assert "ResvOverRun" not in lab.world.controller.text(CONF)
    assert lab.world.controller.roles["reservation_flags"] == {"reservation_flags_enabled": False}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--nodes a --for 1d", "either for a team or for people"),
        ("--team x --people ada --nodes a --for 1d", "either for a team or for people"),
        ("--team x --for 1d", "nothing to set aside"),
        ("--people=-ada --nodes a --for 1d", "not a login name"),
        ("--team x --nodes a --for 1d --name a.b", "not a name"),
        ("--team x --nodes a --from 2020-01-01 --for 1d", "--from is in the past"),
        ("--team x --end x", "do not go together"),
    ],
)
def test_a_bad_reservation_is_refused_before_any_host_is_asked(bare, options, cause):
    assert cause in bare.run(f"reserve {options}", status=2)


def test_a_cluster_starts_with_nothing_reserved(lab):
    assert lab.json("reserve") == {"reservations": []}
    assert "there is no reservation x" in lab.run("reserve --end x", status=2)
