import runpy

import pytest
from pydantic import ValidationError

from labslurm.catalog.bundle import ONHOST
from labslurm.config.workspace import Storage


@pytest.mark.parametrize("origin", ["nas:/volume1/@home", "nas:/volume1/Lab Data", "nas:/pool/.zfs/snapshot/é"])
def test_a_server_s_path_is_taken_as_it_is(origin):
    assert Storage.model_validate({"shared": [{"path": "/data", "from": origin}]}).shared[0].origin == origin


@pytest.mark.parametrize("origin", ["nas:/a\nb", "nas:/a/../b", "-o:/a", "nas:a", r"nas:/a\040b"])
def test_what_is_no_export_is_refused(origin):
    with pytest.raises(ValidationError, match="SERVER:/PATH"):
        Storage.model_validate({"shared": [{"path": "/data", "from": origin}]})


@pytest.mark.parametrize("shared", ["/home", ["/home"], {"path": "/home"}, [{"path": "/home"}]])
def test_one_folder_needs_no_list(shared):
    assert [folder.path for folder in Storage.model_validate({"shared": shared}).shared] == ["/home"]


def test_a_host_knows_its_mount_of_a_path_with_a_space(monkeypatch):
    mounter = runpy.run_path(str(ONHOST / "shared_folders.py"))
    monkeypatch.setattr("pathlib.Path.read_text", lambda *_, **__: "nas:/Lab\\040Data /data nfs4 rw 0 0\n")
    assert mounter["nfs_source"]("/data") == "nas:/Lab Data"
