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
