"""A host unpacks a build only if it has the digest that it was sent with."""

import runpy
import shutil
from pathlib import Path

import pytest

from labslurm.catalog.bundle import ROLES
from labslurm.cluster.source import sha256

MODULE = ROLES / "slurm_install/library/labslurm_slurm_tree.py"


def test_only_the_expected_archive_is_unpacked(tmp_path):
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree/srun").write_text("as compiled")
    archive, prefix = Path(shutil.make_archive(str(tmp_path / "build"), "gztar", tmp_path / "tree")), tmp_path / "slurm"
    given = {"archive": str(archive), "prefix": str(prefix), "link": False, "_ansible_check_mode": False}
    install = runpy.run_path(str(MODULE))["install"]
    with pytest.raises(OSError, match="was not unpacked"):
        install({**given, "sha256": sha256(b"another build")})
    assert not prefix.exists()
    install({**given, "sha256": sha256(archive.read_bytes())})
    assert (prefix / "srun").read_text() == "as compiled"


def test_mending_replaces_only_what_is_damaged(tmp_path):
    (tmp_path / "tree").mkdir()
    for name in ("slurmd", "edited", "closed", "removed"):
        (tmp_path / "tree" / name).write_text("as compiled")
    archive, prefix = shutil.make_archive(str(tmp_path / "build"), "gztar", tmp_path / "tree"), tmp_path / "slurm"
    given = {"archive": archive, "sha256": None, "prefix": str(prefix), "link": False, "_ansible_check_mode": False}
    install = runpy.run_path(str(MODULE))["install"]
    install(given)
    (prefix / "edited").write_text("as modified")
    (prefix / "closed").chmod(0o600)
    (prefix / "removed").unlink()
    running = (prefix / "slurmd").stat()
    install(given)
    assert (prefix / "slurmd").stat().st_ino == running.st_ino
    assert [(path.read_text(), path.stat().st_mode) for path in prefix.iterdir()] == [
        ("as compiled", running.st_mode)
    ] * 4
