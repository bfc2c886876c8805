#!/bin/sh
# A stand-in for nvidia-modprobe on a sandbox host. It answers only `-u -c=0`, and fails silently as the real one does.
set -eu

[ "$*" = "-u -c=0" ] || exit 1
if grep -Eq '"fault": "(no-driver|no-uvm)"' /run/simulated-hardware/driver.json; then
    exit 1
fi
# Major 120 is kept for local use, so no driver of the machine answers.
[ -e /dev/nvidia-uvm ] || mknod -m 666 /dev/nvidia-uvm c 120 0
[ -e /dev/nvidia-uvm-tools ] || mknod -m 666 /dev/nvidia-uvm-tools c 120 1
