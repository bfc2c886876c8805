#!/bin/sh
# A file server in use: /home is ext4 with quotas, and /data is XFS without. mkfs.xfs wants more than an NVMe disk has.
set -eu
! mountpoint -q /data || exit 0
# A guest boots from the image's initrd, and would take minutes to make one.
echo update_initramfs=no >/etc/initramfs-tools/update-initramfs.conf
apt-get update -qq </dev/null
apt-get install -qq --no-install-recommends quota xfsprogs </dev/null
disk=/dev/disk/by-id/nvme-QEMU_NVMe_Ctrl_EXT
mkfs.ext4 -q -d /home $disk
tune2fs -O quota $disk
truncate -s 400M /var/data.img
mkfs.xfs -q /var/data.img
mkdir /data
printf '%s\n' "$disk /home ext4 usrquota 0 2" "/var/data.img /data xfs loop 0 0" >>/etc/fstab
systemctl daemon-reload
mount /home
mount /data
chmod 1777 /data
