import subprocess

import pytest

from labslurm.catalog.paths import MUNGE_KEY
from labslurm.checks.munge import FOLDERS, check_munged
from labslurm.facts.vitals import SHOW_PARENTS, Access, Daemon, Vitals, parse_parents


@pytest.mark.parametrize(
    ("path", "owner", "mode", "remedy"),
    [
        ("/", "ada", 0o755, "`chown root / &&"),
        ("/etc", "root", 0o775, "`chmod go-w /etc &&"),
        ("/var", "ada", 0o777, "`chown root /var && chmod go-w /var &&"),
        ("/var/log", "root", 0o777, "`chmod o-w /var/log &&"),
        ("/var/log", "syslog", 0o755, "`chown root /var/log &&"),
        ("/run", "root", 0o757, "`chmod go-w /run &&"),
        ("/run/munge", "UNKNOWN", 0o755, "`chown munge /run/munge &&"),
        ("/var/log", "root", 0o775, None),
        ("/run", "root", 0o1777, None),
    ],
)
def test_a_loose_folder_is_named_once(path, owner, mode, remedy):
    parents = {folder: {path: Access(owner, mode)} for folder in FOLDERS if folder.startswith(path)}
    host = Vitals({"munge": Daemon()}, munge_access={MUNGE_KEY: Access("munge", 0o400)}, munge_parents=parents)
    findings = list(check_munged("a", host, "Run `labslurm install`."))
    assert [remedy in finding.remedy and path in finding.cause for finding in findings] == [True] * bool(remedy)


def test_the_folders_are_those_above_the_real_place_even_of_one_that_is_missing(tmp_path):
    real = tmp_path.resolve() / "big disk/log"
    real.mkdir(parents=True)
    real.chmod(0o777)
    (tmp_path / "log").symlink_to(real)
    folder = str(tmp_path / "log/munge")
    shown = subprocess.run(["sh", "-c", SHOW_PARENTS, "-", folder], capture_output=True, text=True, check=True)
    parents = parse_parents(shown.stdout)[folder]
    assert list(parents) == [str(path) for path in (real, *real.parents)]
    assert parents[str(real)].mode == 0o777
