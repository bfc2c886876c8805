"""The cache here and the controller's, which is held in memory here."""

import pytest

from labslurm.catalog import paths
from labslurm.cluster.source import sha256
from labslurm.errors import LabslurmError
from labslurm.facts.output import Output
from labslurm.transport.artifact_cache import ArtifactCache

NAME, GOOD, OTHER = "slurm-24.11.5-0123456789-debian12-x86_64.tar.gz", b"as compiled", b"something else"
RECORDED = {NAME: sha256(GOOD)}


class Controller:
    name = "control"

    def __init__(self, files=()):
        self.files = {f"{paths.ARCHIVES}/{name}": content for name, content in dict(files).items()}
        self.read, self.write = self.files.get, self.files.__setitem__

    def run(self, *argv, timeout):
        return Output(0, "".join(f"{sha256(self.files[path])}  {path}\n" for path in argv if path in self.files), "")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "labslurm").mkdir()
    return tmp_path / "labslurm"


@pytest.mark.parametrize("name", ["../notes", "/etc/hostname", "slurm-x/../../y.tar.gz", "notes", ""])
def test_a_name_is_never_a_path(cache, name):
    (cache.parent / "notes").write_text("private")
    archives = ArtifactCache(controller := Controller({name: OTHER}))
    for use in (archives.has, archives.path, lambda name: archives.share([name])):
        with pytest.raises(LabslurmError, match="cannot be a file of the cache"):
            use(name)
    assert list(controller.files.values()) == [OTHER]
    assert sorted(path.name for path in cache.parent.rglob("*")) == ["labslurm", "notes"]


def test_a_source_must_match_its_name(cache):
    archives = ArtifactCache(Controller({sha256(GOOD): OTHER}))
    assert not archives.has(sha256(GOOD))
    with pytest.raises(LabslurmError, match="has been altered"):
        archives.path(sha256(GOOD))
    assert not list(cache.iterdir())


def test_a_build_that_was_altered_on_the_controller_is_refused():
    archives = ArtifactCache(Controller({NAME: OTHER}), RECORDED)
    for use in (archives.has, archives.path):
        with pytest.raises(LabslurmError, match=f"control: .*{NAME} has been altered"):
            use(NAME)


def test_a_good_copy_here_is_used_and_replaces_the_controllers(cache):
    (cache / NAME).write_bytes(GOOD)
    archives = ArtifactCache(controller := Controller({NAME: OTHER}), RECORDED)
    assert archives.checked(NAME) == (cache / NAME, sha256(GOOD))
    archives.share([NAME])
    assert list(controller.files.values()) == [GOOD]


def test_another_compile_here_is_passed_over_and_kept(cache):
    (cache / NAME).write_bytes(OTHER)
    assert ArtifactCache(Controller({NAME: GOOD}), RECORDED).path(NAME).read_bytes() == GOOD
    assert ArtifactCache(Controller()).put_compiled(NAME, b"a third") == sha256(b"a third")
    assert ArtifactCache(Controller()).path(NAME).read_bytes() == OTHER


@pytest.mark.parametrize("recorded", [{}, {NAME: sha256(OTHER)}])
def test_one_clusters_controller_supplies_no_other_cluster(recorded):
    assert ArtifactCache(Controller({NAME: OTHER}), recorded).path(NAME).read_bytes() == OTHER
    assert not ArtifactCache(Controller()).has(NAME)


def test_a_compile_serves_the_next_cluster_until_it_is_altered(cache):
    ArtifactCache(Controller()).put_compiled(NAME, GOOD)
    assert ArtifactCache(Controller()).checked(NAME) == (cache / NAME, sha256(GOOD))
    (cache / NAME).write_bytes(OTHER)
    assert not ArtifactCache(Controller()).has(NAME)


def test_a_build_from_before_digests_needs_no_compile(cache):
    assert ArtifactCache(Controller({NAME: GOOD})).has(NAME)
    (cache / NAME).write_bytes(GOOD)
    assert ArtifactCache(Controller()).checked(NAME) == (cache / NAME, sha256(GOOD))
