"""A password of Slurm's and a token in a URL reach no plan, record, terminal, log or bundle."""

import json
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.cli import output
from labslurm.cluster.record import Record
from labslurm.config.file import parse_config
from labslurm.config.model import Config
from labslurm.errors import InputError
from labslurm.plan.diffs import setting_changes
from labslurm.transport.log import RunLog
from labslurm.workflows.bundle import write_archive

LINES = [
    "-JobCompPass=hunter2",
    'jobcomppass = "two hunter2"',
    "slurm.settings.JobCompPass: /hunter2",
    "StoragePass=hunter2",
    "AccountingStoragePass   = hunter2",
    "curl 'https://pdu.lab.example/on?outlet=3&token=hunter2' && true",
    "E: Failed to fetch http://ada:hunter2@mirror.lab.example/debian",
    "https://conda.lab.example/t/hunter2/Miniforge3.sh",
]
HARMLESS = ["AccountingStoragePass=/run/munge/other.socket", "ldaps://ldap.lab.example:636", "bypass: yes", "a@b?c"]


@pytest.fixture
def shown(tmp_path, monkeypatch, capsys):
    """All the ways in which a text leaves a run."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))

    def show(text):
        output.DataConsole().print(text)
        printed = capsys.readouterr().out
        output.print_json({"lines": [text]})
        (log := RunLog("test")).write(text)
        write_archive(tmp_path / "bundle.tar.gz", {"a/log.txt": text})
        with tarfile.open(tmp_path / "bundle.tar.gz") as bundle:
            bundled = bundle.extractfile("labslurm-bundle/a/log.txt").read().decode()
        return [printed, json.loads(capsys.readouterr().out)["lines"][0], log.path.read_text(), bundled]

    return show


@pytest.mark.parametrize("line", LINES)
def test_a_secret_is_masked(shown, line):
    for text in shown(f"{line}\nthe next line"):
        assert "hunter2" not in text
        assert "***" in text
        assert "the next line" in text


@pytest.mark.parametrize("line", HARMLESS)
def test_other_text_stays(shown, line):
    assert all(line in text for text in shown(line))


def test_json_masks_by_key_too(capsys):
    output.print_json({"settings": {"JobCompPass": "hunter2", "JobCompUser": "slurm"}})
    assert json.loads(capsys.readouterr().out) == {"settings": {"JobCompPass": "***", "JobCompUser": "slurm"}}


@pytest.mark.parametrize(
    "setting", ["jobcomppass: hunter2", "AccountingStoragePass: hunter2", "JobCompLoc: 'http://ada:hunter2@db/jobs'"]
)
def test_slurm_conf_takes_no_secret_since_every_user_reads_it(tmp_path, setting):
    with pytest.raises(InputError, match=r"labslurm\.yml.*3.*every user can read") as raised:
        parse_config(f"slurm:\n  settings:\n    {setting}\n", tmp_path / "labslurm.yml")
    assert "hunter2" not in raised.value.cause


@given(st.text("ab=&/?@%:", max_size=10))
def test_a_download_is_recorded_and_compared_without_its_token(more):
    def config(token):
        origin = {"url": f"https://files.lab.example/x.sh?{token}{more}", "sha256": "a" * 64}
        return Config.model_validate({"software": {"conda": origin}, "slurm": {"source": origin}})

    record = Record(cluster_id="x", config=config("hunter2"))
    record = record.with_generation("now", "ada", "install", setting_changes(Config(), record.config)[0])
    assert "hunter2" in record.config.software.conda.url
    assert "hunter2" not in record.model_dump_json()
    assert setting_changes(record.config, config("renewed")) == ((), ())


def test_a_new_token_in_a_command_is_a_change_that_is_not_shown():
    old, new = (
        Config.model_validate({"power_saving": {"idle_minutes": 5, "method": "commands", "commands": {"on": line}}})
        for line in ("curl http://pdu/on?key=old", "curl http://pdu/on?key=new")
    )
    assert setting_changes(old, new) == (("power_saving.commands.on: curl http://pdu/on?***",), ())
