"""A host whose munge has had no security update."""

# Debian's archive keeps no such package, so today's is repacked with the old version and changelog.
_INSTALL = r"""
set -e
cd "$(mktemp -d)"
apt-get -qq update
apt-get -qq download munge libmunge2
for name in munge libmunge2; do
  dpkg-deb --raw-extract "$name"_*.deb "$name"
  sed -Ei 's/0\.5\.15-2[^ )]*/0.5.15-2/' "$name/DEBIAN/control"
  find "$name" -type f -name changelog.Debian.gz -exec sh -c 'echo "munge (0.5.15-2)" | gzip >"$0"' {} \;
  dpkg-deb --build "$name" "old-$name.deb"
done
apt-get -qq install --yes --allow-downgrades ./old-*.deb
"""
LEAKING = "0.5.15-2"


def install_old_munge(lab, host):
    lab.on(host, 'sudo DEBIAN_FRONTEND=noninteractive sh -c "$(cat)"', typed=_INSTALL)
    assert munge_versions(lab, host) == {LEAKING}


def munge_versions(lab, host):
    return set(lab.on(host, r"dpkg-query --show --showformat '${Version}\n' munge libmunge2").split())
