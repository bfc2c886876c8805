import base64
import io
import re
import tarfile
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from labslurm.catalog.series import SERIES, Upstream
from labslurm.cluster.source import cves_named, describe_build, missing_fixes, security_patches, sha256
from labslurm.config.model import Source
from labslurm.errors import InputError, LabslurmError
from labslurm.facts.output import Output
from labslurm.phases.sources import SourceFinder
from labslurm.transport.artifact_cache import ArtifactCache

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

    def run(self, *argv, timeout=30):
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


def find(given=None, series=OLD, host=None, is_debian=False, is_new=True):
    host = host or Host()
    return SourceFinder(host, is_debian, ArtifactCache(host), lambda warning: None).find(given, series, is_new)


def test_upstream_is_fetched_here_when_no_host_runs_debian_and_then_cached(served, tmp_path):
    series = replace(OLD, upstream=Upstream(served, sha256(source("22.05.11"))))
    build = find(series=series)
    (tmp_path / "slurm.tar").unlink()
    assert find(series=series) == build
    assert [cve[:8] for cve in missing_fixes(build)] == ["CVE-2025"] + ["CVE-2026"] * 8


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
    assert cves_named("CVE-2023-49933-49936", patch) == {"CVE-2023-49933", "CVE-2023-49936", "CVE-2025-43904"}


BOOKWORM = "http://m/d/ bookworm main Debian\n"


class Debian(Host):
    """Its mirror has 24.11 with these patches, or else answers with `apt_says`."""

    def __init__(self, listing=BOOKWORM, patches=tuple(SERIES["24.11"].vulnerabilities), apt_says=""):
        super().__init__(apt_says)
        self.listing, self.asked = listing, None
        packaging = {"debian/patches/series": "\n".join(patches), **{f"debian/patches/{it}": "---" for it in patches}}
        self.files = {"slurm.orig.tar.gz": source("24.11.5"), "slurm.debian.tar.xz": archive(packaging)}

    def run(self, *argv, timeout=30):
        return Output(0, self.listing, "") if argv[0] == "apt-get" else super().run(*argv)

    def call(self, action, seconds, **arguments):
        self.asked = arguments.get("repositories", self.asked)
        if action != "apt_source" or self.apt_says:
            return super().call(action, seconds, **arguments)
        files = {name: base64.b64encode(content).decode() for name, content in self.files.items()}
        return {"result": {"code": 0, "stdout": "", "stderr": ""}, "files": files}


@pytest.fixture
def upstream(served, tmp_path, monkeypatch):
    """Every series' archive is on the local server, at the release that the catalog names."""
    for name, series in list(SERIES.items()):
        content = source(".".join(re.search(r"slurm-(\d+)-(\d+)-(\d+)", series.upstream.url).groups()))
        (tmp_path / name).write_bytes(content)
        local = Upstream(served.replace("slurm.tar", name), sha256(content))
        monkeypatch.setitem(SERIES, name, replace(series, upstream=local))


FORBIDDEN = "E: Failed to fetch InRelease  403  Forbidden\nE: The repository 'x' is not signed."


@pytest.mark.parametrize(
    ("host", "is_debian", "series"),
    [
        (Debian(), True, "24.11"),
        (Debian(apt_says="E: Could not connect"), True, "26.05"),
        (Debian(apt_says=FORBIDDEN), True, "26.05"),
        (Debian(patches=["CVE-2025-43904"]), True, "26.05"),
        (Debian(listing=""), True, "26.05"),
        (Debian("http://vendor/ stable main Vendor\n", apt_says="NO_PUBKEY"), False, "26.05"),
    ],
    ids=["Debian", "mirror down", "mirror refuses", "mirror without updates", "no mirror", "Ubuntu"],
)
def test_a_new_cluster_that_names_nothing_gets_no_known_vulnerability(upstream, host, is_debian, series):
    build = find(series=None, host=host, is_debian=is_debian)
    assert (build.series, missing_fixes(build)) == (series, [])


def test_with_neither_source_there_is_no_cluster(upstream, tmp_path):
    (tmp_path / "26.05").unlink()
    with pytest.raises(LabslurmError, match="no Slurm without known vulnerabilities"):
        find(series=None, host=Debian(apt_says="E: Could not connect"), is_debian=True)


@pytest.mark.parametrize("series", ["22.05", "24.11"])
def test_a_named_series_does_not_lose_debians_patches_to_an_outage(upstream, series):
    with pytest.raises(LabslurmError, match="apt cannot fetch Debian's source package"):
        find(series=SERIES[series], host=Debian(apt_says="E: Could not connect"), is_debian=True)


def test_ubuntu_gets_the_unpatched_24_11_only_for_a_cluster_that_exists(upstream, served):
    with pytest.raises(InputError, match="has known vulnerabilities"):
        find(series=SERIES["24.11"])
    assert find(series=SERIES["24.11"], is_new=False).version == "24.11.7"
    assert missing_fixes(find(Source(debian_mirror=served), None, Debian())) == []


def test_a_hosts_mirrors_of_debian_are_asked_for_another_release(served):
    host = Debian(
        f"{BOOKWORM}http://m/d/ bookworm contrib Debian\nhttp://m/b/ bookworm-backports main Debian Backports\n"
        "http://m/s/ bookworm-security main Debian\nhttp://vendor/ stable main Vendor, Inc.\n"
    )
    find(series=SERIES["24.11"], host=host, is_debian=True)
    assert host.asked == ["http://m/d/ trixie", "http://m/s/ trixie-security"]


def test_an_archive_of_ones_own_names_its_series(served):
    assert find(Source(url=served, sha256=sha256(source("22.05.11"))), None).series == "22.05"


class WithVendor(Debian):
    """A vendor's repository whose lists were never fetched, and which signs a suite of Debian's name itself."""

    SOURCES = "http://m/d/ bookworm main $(ORIGIN)\nhttp://vendor/ stable main $(ORIGIN)\n"

    def run(self, *argv):
        return Output(0, self.SOURCES, "") if "--no-release-info" in argv else super().run(*argv)

    def call(self, action, seconds, **arguments):
        if action == "apt_origins":
            return f"{BOOKWORM}http://vendor/ stable main Vendor\n"
        answer = super().call(action, seconds, **arguments)
        if "http://vendor/ trixie" in self.asked:
            answer["result"]["stderr"] += "\nW: GPG error: http://vendor trixie InRelease: NO_PUBKEY 1234"
        return answer


def test_a_vendor_that_apt_could_not_read_is_not_taken_for_a_mirror(served):
    host = WithVendor()
    find(series=SERIES["24.11"], host=host, is_debian=True)
    assert host.asked == ["http://m/d/ trixie"]


@pytest.mark.parametrize(("apt_says", "cause"), [(FORBIDDEN, "apt cannot fetch"), ("BADSIG", "signature")])
def test_only_the_signature_of_debians_own_mirror_is_reported_as_tampering(served, apt_says, cause):
    with pytest.raises(LabslurmError, match=cause):
        find(series=SERIES["24.11"], host=WithVendor(listing="", apt_says=apt_says), is_debian=True)
