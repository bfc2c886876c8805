import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.config.model import Config
from labslurm.features.directory.homes import Home, check_owners, is_named_after
from labslurm.features.directory.job_homes import PROGRAM, is_wanted, with_ours, without_ours


@pytest.mark.parametrize(
    ("path", "is_theirs"),
    [("/home/sam", True), ("/data/h/sam-2", True), ("/home/samuel", False), ("/sam", False), ("/usr/sbin", False)],
)
def test_only_a_folder_of_ones_own_name_is_handed_over(path, is_theirs):
    assert is_named_after(path, "sam") == is_theirs


def test_a_home_of_another_uid_is_named_with_the_command():
    accounts = {name: Home(f"/home/{name}", 20000 + at, 0) for at, name in enumerate(("sam", "kai", "away"))}
    [finding] = check_owners("a", [Home("/home/sam", 1700, 0), Home("/home/kai", 20001, 0)], accounts)
    assert "`labslurm user take-home sam`" in finding.remedy


@given(st.lists(st.sampled_from(["session required pam_limits.so\n", "# own\n", "@include common-auth\n"])))
def test_a_labs_own_pam_file_gains_one_line_and_gets_it_back(lines):
    ours = with_ours(own := "".join(lines))
    assert (ours.count(PROGRAM), with_ours(ours), without_ours(ours)) == (1, ours, own)


@pytest.mark.parametrize(("settings", "wanted"), [({}, True), ({"UsePAM": 1}, True), ({"UsePAM": False}, False)])
def test_use_pam_turns_it_off(settings, wanted):
    config = {"slurm": {"settings": settings}}
    assert is_wanted(Config.model_validate({**config, "directory": {"type": "managed"}})) == wanted
    assert not is_wanted(Config.model_validate(config))
