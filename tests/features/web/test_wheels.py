import re
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.errors import LabslurmError
from labslurm.features.web import wheels
from labslurm.features.web.wheels import Platform
from labslurm.transport import pip_download


@pytest.mark.parametrize(
    ("shown", "platform"),
    [
        ("3.10.12 x86_64 glibc 2.35", Platform("3.10.12", "x86_64", 35)),
        ("3.14.0rc1 aarch64 glibc 2.42\n", Platform("3.14.0", "aarch64", 42)),
        ("3.8.10 x86_64 glibc 2.31", None),
        ("3.11.2 ppc64le glibc 2.36", None),
        ("3.11.2 ../../x86_64 glibc 2.36", None),
        ("", None),
    ],
)
def test_a_hosts_platform(shown, platform):
    assert Platform.parse(shown) == platform


@given(st.from_regex(r"3\.1[0-4]\.[0-9].{0,6} (x86_64|.{1,6}) glibc 2\.[0-9]{2}", fullmatch=True))
def test_a_host_cannot_choose_a_path(shown):
    if platform := Platform.parse(shown):
        assert re.fullmatch(r"[\w.-]+", platform.environment)


@pytest.mark.parametrize("python", ["3.10.12", "3.11.2", "3.12.3", "3.13.5", "3.14.0"])
def test_each_package_has_one_exact_version_and_no_address(python):
    pins = wheels.pins(Platform(python, "x86_64", 36))
    names = [re.fullmatch(r"([a-z0-9-]+)==[0-9a-z.]+", pin)[1] for pin in pins]
    assert len(set(names)) == len(names)
    assert {"jupyterhub", "jupyterlab", "pamela", "pip"} <= set(names)
    assert ("tomli" in names) == python.startswith("3.10")


def test_the_tests_run_on_the_hub_that_the_hosts_get():
    pin = next(it for it in wheels.pins(Platform("3.11.2", "x86_64", 36)) if it.startswith("jupyterhub=="))
    assert pin in (wheels.CONSTRAINTS.parents[4] / "constraints.txt").read_text().split()


def test_pip_takes_the_wheel_of_the_host_and_not_of_this_machine(tmp_path, monkeypatch):
    names = [f"fast-1-{tag}.whl" for tag in ("cp310-cp310-manylinux2014_aarch64", "cp310-cp310-manylinux_2_39_aarch64")]
    for name in (*names, "fast-1-cp311-cp311-manylinux2014_x86_64.whl"):
        with zipfile.ZipFile(tmp_path / name, "w") as wheel:
            wheel.writestr("fast-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: fast\nVersion: 1\n")
            wheel.writestr("fast-1.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    host = Platform("3.10.12", "aarch64", 35)
    pip_download.download(["fast==1"], host.python, host.tags, tmp_path / "got", {})
    assert [path.name for path in (tmp_path / "got").iterdir()] == names[:1]
    with pytest.raises(LabslurmError, match="cannot be fetched") as refusal:
        pip_download.download(["fast==2"], host.python, host.tags, tmp_path / "got", {})
    assert "fast==2" in refusal.value.evidence[-1]
