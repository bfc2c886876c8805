"""What the sdist and the wheel hold. molecule/slow-shipping installs clusters from them."""

import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
STRAYS = ("hosts.ini", "id_ed25519", "facts/gpu1/host.json", "roles/munge/library/__pycache__/old.pyc")


def build(kind, folder):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", kind], cwd=folder, check=True, capture_output=True
    )
    [built] = (folder / "dist").iterdir()
    return built


@pytest.fixture(scope="module")
def tracked():
    listing = subprocess.run(["git", "ls-files", "-z"], cwd=ROOT, capture_output=True, text=True, check=True).stdout
    return {name for name in listing.split("\0") if (ROOT / name).is_file()}


@pytest.fixture(scope="module")
def checkout(tracked, tmp_path_factory):
    """A copy that somebody has worked in."""
    folder = tmp_path_factory.mktemp("checkout")
    for name in (*tracked, *STRAYS):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / (name if name in tracked else "README.md"), folder / name)
    return folder


@pytest.fixture(scope="module")
def sdist(checkout, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdist")
    with tarfile.open(build("sdist", checkout)) as archive:
        archive.extractall(folder, filter="data")
    shutil.rmtree(checkout / "dist")
    [top] = folder.iterdir()
    return top


def test_the_sdist_holds_nothing_untracked(sdist, tracked):
    names = {str(path.relative_to(sdist)) for path in sdist.rglob("*") if path.is_file()}
    assert names - tracked == {"PKG-INFO"}
    assert {"README.md", "docs/getting-started/install.md"} <= names


@pytest.mark.parametrize("origin", ["sdist", "checkout"])
def test_the_wheel_holds_the_package_and_its_roles(request, tracked, origin):
    wanted = {name.removeprefix("src/") for name in tracked if name.startswith("src/")}
    wanted |= {f"labslurm/ansible/{name}" for name in tracked if name.startswith("roles/")}
    with zipfile.ZipFile(build("wheel", request.getfixturevalue(origin))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == wanted
        assert wheel.getinfo("labslurm/transport/askpass.sh").external_attr >> 16 & 0o100
