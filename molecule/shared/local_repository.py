"""An apt repository on a host, with stand-in packages."""

# offer NAME VERSION [DEPENDS] [broken]. The repository keeps every version, so that there is a way back.
OFFER = r"""#!/bin/sh -e
tree=$(mktemp -d); chmod 755 $tree; mkdir -p $tree/DEBIAN /srv/repo; cd /srv/repo
printf 'Package: %s\nVersion: %s\nArchitecture: all\nMaintainer: x\nDescription: x\n' $1 $2 >$tree/DEBIAN/control
[ -z "$3" ] || echo "Depends: $3" >>$tree/DEBIAN/control
if [ "$4" ]; then
  mkdir -p $tree/usr/local/bin
  printf '#!/bin/sh\necho "Failed to initialize NVML: Unknown Error"; exit 255\n' >$tree/usr/local/bin/nvidia-smi
  chmod 755 $tree/usr/local/bin/nvidia-smi
fi
dpkg-deb -Znone --build $tree $1_$2.deb >/dev/null
sum() { sha256sum $1 | cut -d' ' -f1; }
deb=$1_$2.deb; cat $tree/DEBIAN/control >>Packages
printf 'Filename: ./%s\nSize: %s\nSHA256: %s\n\n' $deb $(stat -c%s $deb) $(sum $deb) >>Packages
printf 'Origin: lab\nDate: %s\nSHA256:\n %s %s Packages\n' "$(date -Ru)" $(sum Packages) $(stat -c%s Packages) >Release
echo 'deb [trusted=yes] copy:/srv/repo ./' >/etc/apt/sources.list.d/lab.list
"""
