import pytest

from labslurm.checks.packages import check_simulation
from labslurm.facts.output import Output

INSTALLS = "Inst munge (0.5.15-2 Debian:12/stable [amd64])\nConf munge (0.5.15-2 Debian:12/stable [amd64])\n"
UNMET = """You might want to run 'apt --fix-broken install' to correct these.
The following packages have unmet dependencies:
 nvidia-driver-535 : Depends: nvidia-dkms-535 (>= 535.183) but 535.54 is to be installed
                     Depends: libnvidia-gl-535 but it is not going to be installed
"""
UNKNOWN = "E: Unable to locate package munge\nE: Package 'libpmix2' has no installation candidate\n"


@pytest.mark.parametrize(
    ("apt", "expected", "words"),
    [
        (Output(0, INSTALLS, ""), [], ""),
        (
            Output(0, f"Remv lmod [8.6]\nRemv a:i386 [1]\n{INSTALLS}", ""),
            [("apt-conflict", "fault")],
            "remove lmod, a,",
        ),
        (Output(100, UNMET, "E: Unmet dependencies."), [("apt-unmet", "fault")], "Depends: libnvidia-gl-535"),
        (Output(100, "", UNKNOWN), [("apt-unavailable", "fault")], "no package munge, libpmix2"),
        (Output(100, "", "E: Malformed entry 3 in list file"), [("apt-broken", "fault")], "Malformed entry 3"),
        (Output(0, f"{INSTALLS}Conf nvidia-dkms (5)\n", ""), [("package-half-installed", "warning")], "nvidia-dkms is"),
    ],
)
def test_what_stands_in_apts_way_is_named(apt, expected, words):
    findings = list(check_simulation("a", apt))
    assert [(finding.id, finding.severity) for finding in findings] == expected
    assert words in " ".join(text for finding in findings for text in (finding.cause, *finding.evidence))


def test_lists_that_found_no_room_are_not_taken_for_a_missing_source():
    [finding] = check_simulation("a", Output(100, "", UNKNOWN), "E: Write error - write (28: No space left on device)")
    assert (finding.id, finding.cause) == (
        "disk-full",
        "too little disk: /var/tmp has no room for a copy of apt's lists",
    )
