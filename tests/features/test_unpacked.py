"""Whether apt has other versions than those that are unpacked."""

from types import SimpleNamespace

import pytest

from labslurm.engine.unpacked import apt_offers_others
from labslurm.facts.output import Output

UNPACKED = b"mariadb-common_1%3a10.11.6-0+deb12u1_all.deb\n"


@pytest.mark.parametrize(
    ("manifest", "candidate", "downloadable", "others", "asked"),
    [
        (UNPACKED, "1:10.11.6-0+deb12u1", True, False, ["apt-cache"]),
        (UNPACKED, "1:10.11.9-0+deb12u1", True, True, ["apt-cache", "apt-get"]),
        (UNPACKED, "1:11.4.0+own", False, False, ["apt-cache", "apt-get"]),
        (UNPACKED, "(none)", False, False, ["apt-cache", "apt-get"]),
        (None, "1:10.11.6-0+deb12u1", True, True, ["apt-cache", "apt-get"]),
    ],
)
def test_the_slow_question_is_asked_only_of_another_candidate(manifest, candidate, downloadable, others, asked):
    archive = f"mariadb-common_{candidate.replace(':', '%3a')}_all.deb"
    says = {
        "apt-cache": f"mariadb-common:\n  Installed: (none)\n  Candidate: {candidate}\n  Version table:\n",
        "apt-get": f"'file:/pool/{archive}' {archive} 1 SHA256:0\n" if downloadable else "",
    }
    ran = []

    def run(program, *_, timeout):
        ran.append(program)
        return Output(0, says[program], "")

    session = SimpleNamespace(run=run, read=lambda _: manifest)
    assert (apt_offers_others(session, "/opt/x", ["mariadb-common"]), ran) == (others, asked)
