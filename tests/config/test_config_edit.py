import pytest

from labslurm.config.edit import ConfigEdit
from labslurm.config.file import read_config
from labslurm.config.model import Config
from labslurm.errors import InputError

MORE = {"cluster": "old", "slurm": {"version": "22.05", "settings": {"KillWait": 60, "TaskPlugin": None}}}


def edited(path):
    edit = ConfigEdit(path, read_config(path) if path.exists() else Config(), MORE, fixed=["cluster"])
    edit.write()
    assert read_config(path) == edit.config
    return edit.config


@pytest.mark.parametrize("text", [None, "", "# Only this.", "slurm:\n", "---\nslurm: {}", "\ufeffcluster: lab\r\n"])
def test_any_file_gains_the_settings(tmp_path, text):
    path = tmp_path / "labslurm.yml"
    if text is not None:
        path.write_bytes(text.encode())
    assert edited(path) == Config.model_validate(MORE)


def test_the_file_wins_and_other_sections_keep_their_text(tmp_path):
    path = tmp_path / "labslurm.yml"
    rest = "# Why.\npartitions:\n  p: {max_time: 12:00:00}  # noon\n"
    before = (
        f"cluster: lab\nslurm:\n  source: {{path: s.tar, sha256: {'0' * 64}}}\n  settings:\n    killwait: 5\n\n{rest}"
    )
    path.write_text(before)
    config = edited(path)
    assert (config.cluster, config.slurm.settings) == ("old", {"killwait": "5", "TaskPlugin": None})
    assert "path: s.tar" in path.read_text()
    assert path.read_text().endswith(rest)
    edited(path)
    assert (tmp_path / "labslurm.yml.previous").read_text() == before


def test_a_value_that_the_file_cannot_hold_is_refused(tmp_path):
    with pytest.raises(InputError, match="allow_groups"):
        ConfigEdit(tmp_path / "labslurm.yml", Config(), {"partitions": {"p": {"allow_groups": ["a=b"]}}})


@pytest.mark.parametrize("value", ["null", "~", "010", "1_000", "no", "12:00:00", "'a:b'", "1e3"])
def test_a_section_that_gains_a_key_keeps_its_comments_and_each_value_as_typed(tmp_path, value):
    path = tmp_path / "labslurm.yml"
    own = f"slurm:\n  # The vendor's advice.\n  settings:\n    JobCompLoc: {value}  # until May\n"
    path.write_text(own)
    assert edited(path).slurm.settings["KillWait"] == "60"
    assert path.read_text().startswith(own)
