"""A command is killed in each of its phases, and between them. The same command then finishes, and no job is lost."""

import pytest
from in_memory.machine import MUNGE_KEY
from in_memory.slurm import CONF
from in_memory.transport import Killed

from labslurm.cli.progress import Terminal


def nothing(lab):
    pass


def change_a_setting(lab):
    lab.configure(settings={"TreeWidth": 9})


def change_how_jobs_start(lab):
    lab.configure(settings={"Prolog": "/bin/true"})


def swap_a_card(lab):
    lab.world.hosts["b"].cards = ["NVIDIA RTX A6000"]


def install_a_setting(lab):
    change_a_setting(lab)
    lab.run("install")
    lab.configure()


def name_a_newer_release(lab):
    lab.configure(version="26.05.6")


COMMANDS = [
    (change_a_setting, "install"),
    (change_how_jobs_start, "install"),
    (swap_a_card, "refresh-gres b"),
    (nothing, "add-node new"),
    (nothing, "remove-node b"),
    (install_a_setting, "rollback 1"),
    (nothing, "rotate-key"),
    (name_a_newer_release, "upgrade"),
]


def outcome(lab):
    """All that must not depend on whether a run was killed."""
    hosts, slurm = lab.world.hosts, lab.world.slurm
    keys = {key for it in hosts.values() if MUNGE_KEY in it.files for key in (it.files[MUNGE_KEY], it.loaded_key)}
    return {
        **{f"slurm.conf on {name}": it.text(CONF) for name, it in hosts.items()},
        **{name: (it.prefix, it.active, MUNGE_KEY in it.files) for name, it in hosts.items()},
        "munge keys": len(keys),
        "loaded": slurm.conf,
        "out of service": (slurm.drains, slurm.reserved),
        "failed": [job for job in slurm.jobs if job.state == "FAILED"],
    }


def kill_and_repeat(lab, line):
    """Yield after each try. A try is killed after the first change of a phase, or after its last."""
    line, start, bounds, phase = f"{line} --yes --forks 1", lab.world.changes, [], Terminal.phase
    come_back = lab.snapshot()
    with lab.patch.context() as patch:
        patch.setattr(Terminal, "phase", lambda *given: bounds.append(lab.world.changes) or phase(*given))
        lab.run(line)
    wanted, end = outcome(lab), lab.world.changes
    points = sorted({point for bound in bounds for point in (bound, bound + 1) if start < point < end})
    assert len(points) >= 4
    for point in points:
        come_back()
        lab.world.killed_after = point
        with pytest.raises(Killed):
            lab.run(line)
        lab.world.killed_after = None
        said = lab.run(line)
        assert outcome(lab) == wanted, f"after a kill at change {point - start} of {end - start}:\n{said}"
        yield


def test_the_first_install(bare):
    for _ in kill_and_repeat(bare, "install"):
        assert "No changes" in bare.run("install")


@pytest.mark.parametrize(("prepare", "line"), COMMANDS)
def test_a_change_under_jobs(lab, prepare, line):
    prepare(lab)
    lab.start_job("a")
    lab.start_job("b", 600)
    for _ in kill_and_repeat(lab, line):
        assert "No changes" in lab.run("install")
        assert len(lab.world.slurm.running("a")) == 1


def test_uninstall(lab):
    for _ in kill_and_repeat(lab, "uninstall --cluster lab"):
        assert not any(MUNGE_KEY in host.files for host in lab.world.hosts.values())


def test_a_restore(lab):
    lab.run("backup --out saved --passphrase-file phrase")
    lab.wipe("head")
    for _ in kill_and_repeat(lab, "restore saved --passphrase-file phrase"):
        assert "No changes" in lab.run("install")


def test_an_adoption(by_hand):
    by_hand.start_job("a")
    for _ in kill_and_repeat(by_hand, "install --adopt"):
        assert len(by_hand.world.slurm.running("a")) == 1


def test_a_move_of_the_controller(lab):
    lab.start_job("a")
    (lab.folder / "hosts.ini").write_text("[controller]\nnew\n[login]\nhead\n[compute]\na\nb\n")
    for _ in kill_and_repeat(lab, "move-controller"):
        assert (lab.world.controller.name, len(lab.world.slurm.running("a"))) == ("new", 1)
