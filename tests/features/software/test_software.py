import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from pydantic import ValidationError

from labslurm.config.model import Config
from labslurm.config.workspace import CondaInstaller, Software
from labslurm.errors import InputError
from labslurm.features.software import files, installer, verify

DIGEST = hashlib.sha256(b"installer").hexdigest()


@pytest.mark.parametrize(
    "given",
    [
        {"packages": ["vim-"]},
        {"packages": ["--purge"]},
        {"packages": ["a b"]},
        {"packages": ["htop=3"]},
        {"conda": {"path": "x.sh"}},
        {"conda": {"sha256": DIGEST}},
        {"conda": {"path": "x.sh", "url": "http://127.0.0.1/x.sh", "sha256": DIGEST}},
    ],
)
def test_refused_keys(given):
    with pytest.raises(ValidationError):
        Software.model_validate(given)


def test_nothing_is_installed_unasked_and_only_login_hosts_compile():
    assert (files.packages(Software(), True), files.module_files(Config())) == ([], {})
    software = Software.model_validate({"mpi": True, "packages": "g++-12, htop"})
    assert files.packages(software, is_login=False) == ["openmpi-bin", "g++-12", "htop"]
    assert "libopenmpi-dev" in files.packages(software, is_login=True)


def test_conda_brings_modules_and_every_shared_folder_may_hold_a_tree():
    shared = [{"path": "/home"}, {"path": "/data", "from": "nas:/data"}]
    conda = {"path": "x.sh", "sha256": DIGEST}
    config = Config.model_validate({"software": {"conda": conda}, "storage": {"shared": shared}})
    written = files.module_files(config)
    assert f"setenv CONDA_HOME /opt/labslurm-conda/{DIGEST[:12]}\n" in written[files.CONDA_MODULE]
    for script in (files.SH_PROFILE, files.CSH_PROFILE):
        assert "--append /home/modulefiles /data/modulefiles /opt/modulefiles\n" in written[script]
    assert files.trees_to_make(config, is_controller=True) == ["/home/modulefiles", "/opt/modulefiles"]
    assert files.trees_to_make(config, is_controller=False) == ["/opt/modulefiles"]


def test_an_installer_is_downloaded_once_and_a_damaged_copy_is_not_trusted(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "x.sh").write_bytes(b"installer")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        named = CondaInstaller(url=f"http://127.0.0.1:{server.server_port}/x.sh", sha256=DIGEST)
        kept = installer.fetch(named, tmp_path / "cache")
    assert installer.fetch(named, tmp_path / "cache").read_bytes() == b"installer"
    kept.write_bytes(b"damaged")
    assert (
        installer.fetch(CondaInstaller(path=tmp_path / "x.sh", sha256=DIGEST), kept.parent).read_bytes() != b"damaged"
    )


@pytest.mark.parametrize(("name", "cause"), [("x.sh", "wrong digest"), ("missing.sh", "No such file")])
def test_a_bad_installer_is_refused_and_not_kept(tmp_path, name, cause):
    (tmp_path / "x.sh").write_bytes(b"another")
    with pytest.raises(InputError, match=cause):
        installer.fetch(CondaInstaller(path=tmp_path / name, sha256=DIGEST), tmp_path / "cache")
    assert list((tmp_path / "cache").iterdir()) == []


@pytest.mark.parametrize(("output", "fine"), [("ranks 2\n" * 2, True), ("ranks 1\n" * 2, False), ("ranks 2\n", False)])
def test_mpi_passes_only_if_the_ranks_found_each_other(output, fine):
    assert (verify.judge_ranks(2, output) is None) == fine
