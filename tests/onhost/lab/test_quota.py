import json
import os

import pytest

from labslurm.onhost.lab import folder_sizes, site
from labslurm.onhost.lab.cli import main, show_quota
from labslurm.onhost.quota_usage import Usage, Use

GIB = 2**30


@pytest.mark.parametrize(
    ("users", "now", "said"),
    [
        ({7: Use(50 * GIB, 200 * GIB)}, 0, "/home: 50G of 200G used (25%)."),
        ({}, 0, "/home: 0K of 100G used (0%)."),
        ({7: Use(GIB, 0)}, 0, "1G used, and no limit for you"),
        ({7: Use(GIB, GIB)}, 0, "Disk quota exceeded"),
        ({7: Use(2 * GIB, GIB, starts=86400)}, 0, "Writes beyond the limit fail from"),
        ({}, 7200, "That was 2 h ago"),
    ],
)
def test_what_a_user_is_told(users, now, said):
    assert said in show_quota.describe("/home", Usage(0, 100 * GIB, 90, users), 7, now)[-1]


@pytest.fixture
def home(tmp_path):
    for name, kilobytes in (("small", 8), ("-big\x1b[2J", 512)):
        (tmp_path / "ada" / name).mkdir(parents=True)
        (tmp_path / "ada" / name / "file").write_bytes(os.urandom(kilobytes * 1024))
    (tmp_path / "ada/link").symlink_to("/usr")
    return tmp_path / "ada"


def test_the_biggest_come_first_and_no_link_is_followed(home):
    for own_home in (home, "/elsewhere"):
        paths = folder_sizes.own_entries(str(home.parent), str(own_home), os.getuid())
        assert [os.path.basename(it) for it in folder_sizes.measure(paths, None)] == ["-big\x1b[2J", "small", "link"]


def test_what_there_is_no_time_for_is_shown_as_unknown(home):
    sizes = folder_sizes.measure([str(home / "small")], 0)
    assert show_quota.list_sizes(sizes)[1].split() == ["?", str(home / "small")]


def test_the_command(home, capsys, monkeypatch):
    monkeypatch.setattr(site, "load", lambda: site.Site(quota_folders=[str(home.parent)]))
    assert main.main(["quota", str(home)]) == 0
    said = capsys.readouterr().out
    assert "its quota is not in force" in said
    assert "-big?[2J" in said
    assert main.main(["quota", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["quotas"][0]["limit_bytes"] is None
    assert main.main(["quota", str(home / "missing")]) == 2
