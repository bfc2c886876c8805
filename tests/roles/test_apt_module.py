"""The module against recorded answers of apt. The scenario lived-in has the real one."""

import runpy
from subprocess import CompletedProcess

import pytest

from labslurm.catalog.bundle import ROLES

add = runpy.run_path(str(ROLES / "packages/library/labslurm_apt.py"))["add"]
DPKG_FAILS = (
    100,
    "",
    "Errors were encountered:\n nvidia-dkms\nE: Sub-process /usr/bin/dpkg returned an error code (1)",
)
UNMET = (100, "The following packages have unmet dependencies:\n cuda : Depends: driver\n", "E: Unmet dependencies.")
REMOVES = (100, "The following packages will be REMOVED:\n  lmod\n1 to remove\n", "E: remove is disabled.")


def answer_with(monkeypatch, real, simulated):
    def run(*argv):
        return CompletedProcess(argv, *(simulated if "--simulate" in argv else real))

    monkeypatch.setitem(add.__globals__, "run", run)


@pytest.mark.parametrize(
    ("real", "simulated", "words"),
    [
        (UNMET, UNMET, "cuda : Depends: driver"),
        (REMOVES, REMOVES, "REMOVED:\n  lmod"),
        (DPKG_FAILS, (0, "Conf nvidia-dkms (5)\nConf munge (1)\n", ""), "dpkg returned"),
        (DPKG_FAILS, (0, "Inst munge (1)\n", ""), "dpkg returned"),
    ],
)
def test_only_a_package_of_ours_that_is_not_in_fails_the_task_and_the_cause_is_named(
    monkeypatch, real, simulated, words
):
    answer_with(monkeypatch, DPKG_FAILS, (0, "Conf nvidia-dkms (5)\n", ""))
    add("install", ["munge"], [])
    answer_with(monkeypatch, real, simulated)
    with pytest.raises(OSError, match=words):
        add("install", ["munge"], [])
