import io
import tarfile
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from labslurm.catalog.series import SERIES, Upstream
from labslurm.cluster.source import describe_build, holes_named, missing_fixes, security_patches, sha256
from labslurm.errors import InputError, LabslurmError
from labslurm.facts.output import Output
from labslurm.operations.sources import find_source
from labslurm.remote.archives import Archives
from labslurm.spec.config import Source

OLD = SERIES["22.05"]


def archive(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


def source(version):
    return archive({"slurm/META": f"  Version:\t{version}\n"})


class Host:
    """A host with no Debian mirror of its own and no way out."""

    name = "control"

    def __init__(self, apt_says=""):
        self.apt_says = apt_says

    def run(self, *argv):
        return Output(1, "", "")

    def call(self, action, seconds, **arguments):
        if action == "apt_source":
            return {"result": {"code": 100, "stdout": "", "stderr": self.apt_says}, "files": {}}
        raise LabslurmError("control: no route")


@pytest.fixture
def served(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "slurm.tar").write_bytes(source("22.05.11"))
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}/slurm.tar"
        server.shutdown()


def find(given=None, series=OLD, host=None):
    host = host or Host()
    return find_source(given, series, host, Archives(host), lambda warning: None)


def test_upstream_is_fetched_here_when_debian_cannot_be_had_and_then_cached(served, tmp_path):
    series = replace(OLD, upstream=Upstream(served, sha256(source("22.05.11"))))
    build = find(series=series)
    (tmp_path / "slurm.tar").unlink()
    assert find(series=series) == build
    assert [hole[:8] for hole in missing_fixes(build)] == ["CVE-2025"] + ["CVE-2026"] * 8


def test_a_wrong_digest_stops_everything_and_is_not_cached(served, tmp_path):
    with pytest.raises(InputError, match="wrong digest"):
        find(series=replace(OLD, upstream=Upstream(served, "0" * 64)))
    assert not (tmp_path / "cache").exists()


def test_a_url_that_fails_names_both_attempts_and_not_its_token(served):
    with pytest.raises(LabslurmError, match="cannot be downloaded") as raised:
        find(Source(url=f"{served}.gone?token=secret", sha256="a" * 64))
    assert len(raised.value.evidence) == 2
    assert "secret" not in raised.value.cause


def test_a_bad_signature_is_not_mistaken_for_an_outage(served):
    with pytest.raises(LabslurmError, match="signature"):
        find(Source(debian_mirror=served), host=Host("W: GPG error: NO_PUBKEY 1234"))


@pytest.mark.parametrize(("content", "cause"), [(b"<html>", "not an archive"), (source("23.02.1"), "is Slurm 23.02.1")])
def test_the_wrong_archive(content, cause):
    with pytest.raises(InputError, match=cause):
        describe_build(OLD, "mine.tar", content)


def test_only_security_patches_are_taken_and_they_change_the_build_id():
    names = {"series": "rpath\n#CVE-2020-1\nCVE-2023-41914\n", "rpath": "", "CVE-2023-41914": "--- a\n"}
    patches = security_patches(archive({f"debian/patches/{name}": text for name, text in names.items()}))
    plain, patched = (describe_build(OLD, "x", source("22.05.8"), given) for given in ((), patches))
    assert plain.id != patched.id
    assert set(missing_fixes(plain)) - set(missing_fixes(patched)) == {"CVE-2023-41914"}


def test_holes_are_read_from_a_patchs_name_and_header_but_not_its_body():
    patch = b"Description: Fix CVE-2025-43904\n--- a/NEWS\n+ CVE-2026-65108\n"
    assert holes_named("CVE-2023-49933-49936", patch) == {"CVE-2023-49933", "CVE-2023-49936", "CVE-2025-43904"}


class Listing(Host):
    """It notes the mirrors that it is asked to use."""

    asked = None

    def __init__(self, listing):
        super().__init__()
        self.listing = listing

    def run(self, *argv):
        return Output(0, self.listing, "") if argv[0] == "apt-get" else super().run(*argv)

    def call(self, action, seconds, **arguments):
        self.asked = arguments.get("repositories", self.asked)
        return super().call(action, seconds, **arguments)


@pytest.mark.parametrize(
    ("listing", "asked"),
    [
        (
            "http://m/d/ bookworm main\nhttp://m/d/ bookworm contrib\nhttp://m/d/ bookworm-backports main\n"
            "http://m/s/ bookworm-security main\n",
            ["http://m/d/ trixie", "http://m/s/ trixie-security"],
        ),
        ("http://m/u/ noble main\nhttp://m/u/ noble-security main\n", None),
    ],
)
def test_a_hosts_mirror_of_debian_is_asked_for_another_release(served, tmp_path, listing, asked):
    (tmp_path / "slurm.tar").write_bytes(source("24.11.7"))
    host, series = Listing(listing), replace(SERIES["24.11"], upstream=Upstream(served, sha256(source("24.11.7"))))
    assert find(series=series, host=host).version == "24.11.7"
    assert host.asked == asked


def test_a_series_without_a_known_source_needs_the_users_own(served, tmp_path):
    with pytest.raises(InputError, match=r"Slurm 24\.05 needs an archive of your own"):
        find(series=SERIES["24.05"])
    (tmp_path / "slurm.tar").write_bytes(source("24.05.8"))
    assert find(Source(url=served, sha256=sha256(source("24.05.8"))), SERIES["24.05"]).series == "24.05"
