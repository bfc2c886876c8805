import pytest

from labslurm.errors import InputError
from labslurm.sandbox import mirrors


def target(url, release, origin=None, component="main"):
    origin_line = f"Origin: {origin}\n" if origin else ""
    return f"Repo-URI: {url}/\nRelease: {release}\nComponent: {component}\n{origin_line}\n"


def test_debians_own_archives_are_told_from_other_repositories():
    targets = (
        target("https://vendor.example/debian", "bookworm", "Vendor")
        + target("http://mirror.example/sec", "bookworm-security", "Debian")
        + target("http://mirror.example/main", "bookworm", "Debian")
    )
    assert mirrors.debian_mirrors_in(targets) == ("http://mirror.example/main", "http://mirror.example/sec")


def test_without_fetched_lists_the_address_decides():
    targets = (
        target("http://vendor.example/linux/debian", "bookworm", component="stable")
        + target("http://vendor.example/apt", "stable")
        + target("http://mirror.example/debian", "trixie")
    )
    assert mirrors.debian_mirrors_in(targets) == ("http://mirror.example/debian", None)


def test_another_distribution_has_no_debian_mirror():
    assert mirrors.debian_mirrors_in(target("http://mirror.example/ubuntu", "noble", "Ubuntu")) == (None, None)


def test_a_list_of_mirrors_gives_its_first(tmp_path):
    (tmp_path / "list").write_text("https://one.example/debian\tpriority:1\nhttps://two.example/debian\n")
    found, _ = mirrors.debian_mirrors_in(target(f"mirror+file:{tmp_path}/list", "bookworm", "Debian"))
    assert found == "https://one.example/debian"


def test_hosts_reach_a_tls_mirror_by_plain_http_to_the_cache():
    chosen = mirrors.Mirrors("https://mirror.example/debian", "https://mirror.example/sec")
    assert chosen.as_hosts_see_them().sources("trixie") == [
        "deb http://mirror.example/debian trixie main",
        "deb http://mirror.example/debian trixie-updates main",
        "deb http://mirror.example/sec trixie-security main",
    ]


@pytest.mark.parametrize("url", ["mirror.example", "ftp://mirror.example", "http://", "http://a:b@mirror.example"])
def test_an_unusable_mirror_is_refused(url):
    with pytest.raises(InputError, match="mirror"):
        mirrors.choose(url, None)
