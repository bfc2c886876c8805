"""A build does not depend on which development packages its host happens to have."""

import os
import shutil
import subprocess
import tarfile

import pytest
import yaml

from labslurm.catalog.bundle import ROLES
from labslurm.catalog.distributions import DISTRIBUTIONS
from labslurm.catalog.series import SERIES

# What Slurm's configure looks for by itself, from `configure --help` of 22.05 to 26.05.
OPTIONAL = """
    freeipmi hdf5 hpe-slingshot http-parser hwloc json jwt libcurl libhttp-parser llhttp-parser lua lz4 munge netloc
    nvml ofed oneapi pmix rdkafka readline rrdtool rsmi s2n ucx yaml
"""
WANTED = {
    "hwloc": "libhwloc-dev",
    "json": "libjson-c-dev",
    "munge": "libmunge-dev",
    "pmix": "libpmix-dev",
    "yaml": "libyaml-dev",
}
# As 22.05 does on a host with GTK's and Lua's headers, whatever it is told.
MAKEFILE = """\
all:
install:
\tmkdir -p $(DESTDIR)/opt/s/bin $(DESTDIR)/opt/s/lib/slurm
\tcd $(DESTDIR)/opt/s && touch bin/sinfo bin/sview lib/slurm/job_submit_lua.so lib/slurm/serializer_json.so
"""


@pytest.fixture
def build(tmp_path):
    """Run the real script on a source that only has the shape of Slurm's."""

    def run(*found):
        source = {
            "configure": "".join(f"echo '#define HAVE_{library} 1' >>config.h\n" for library in found),
            "Makefile": MAKEFILE,
            "contribs/pam_slurm_adopt/Makefile": "install:\n",
            "src/plugins/mpi/pmix/mpi_pmix.c": "",
        }
        for name, text in source.items():
            (tmp_path / "slurm" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "slurm" / name).write_text(text)
        shutil.make_archive(tmp_path / "source", "tar", tmp_path, "slurm")
        (tmp_path / "work").mkdir()
        script = shutil.copy(ROLES / "slurm_build/files/build-slurm", tmp_path)
        given = {"SOURCE": "source.tar", "PATCHES": "", "PREFIX": "/opt/s", "JOBS": "1", "REQUIRED": "bin/sinfo"}
        environment = {"PATH": os.environ["PATH"], "CACHE_DIRECTORY": str(tmp_path / "work"), **given}
        return subprocess.run(["bash", script], env=environment, capture_output=True, text=True)

    return run


@pytest.mark.parametrize("series", SERIES.values(), ids=list(SERIES))
def test_each_optional_library_is_either_installed_for_the_build_or_turned_off(series):
    off = {option.removeprefix("--without-") for option in series.configure_options}
    assert set(OPTIONAL.split()) - off == WANTED.keys()
    for distribution in DISTRIBUTIONS.values():
        assert set(WANTED.values()) <= set(distribution.build_packages)


def test_what_configure_cannot_be_told_to_leave_out_is_not_shipped(build, tmp_path):
    done = build("HWLOC", "JSON", "YAML")
    assert done.returncode == 0, done.stderr
    with tarfile.open(tmp_path / "work/slurm.tar.gz") as tar:
        assert {member.name for member in tar if member.isfile()} == {"./bin/sinfo", "./lib/slurm/serializer_json.so"}


def test_a_build_that_would_lack_json_fails(build):
    done = build("HWLOC", "YAML")
    assert (done.returncode, done.stderr.partition(" (")[0]) == (1, "configure did not find json")


def test_the_plain_playbook_installs_the_same_libraries():
    given = yaml.safe_load((ROLES.parent / "examples/ansible/group_vars/all.yml").read_text())
    assert set(WANTED.values()) <= set(given["build_packages"])
    assert set(DISTRIBUTIONS["debian12"].runtime_packages) <= set(given["packages_names"])
