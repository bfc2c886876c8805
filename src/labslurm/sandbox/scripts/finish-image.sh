#!/bin/sh
# Turn a fresh Debian tree into the disk that all hosts share. Usage: finish-image.sh ROOT
set -eu
root=$1

chroot "$root" useradd --uid 1000 --user-group --groups sudo --create-home --shell /bin/bash admin
echo 'admin ALL=(ALL:ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/admin"
chmod 0440 "$root/etc/sudoers.d/admin"
echo 'LANG=C.UTF-8' >"$root/etc/default/locale"

# Nothing of the machine that built the image stays in it, and each host gets its own identity.
rm -f "$root"/etc/ssh/ssh_host_* "$root/etc/hostname" "$root/var/lib/dbus/machine-id" \
    "$root/etc/resolv.conf" "$root/etc/apt/apt.conf.d/99mmdebstrap"
: >"$root/etc/resolv.conf"

echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/unsafe-io"
echo 'Acquire::Languages "none";' >"$root/etc/apt/apt.conf.d/no-translations"

# A timer that takes apt's lock would make runs differ from one another, and there is no console.
for unit in apt-daily.timer apt-daily-upgrade.timer console-getty.service; do
    ln -sf /dev/null "$root/etc/systemd/system/$unit"
done
